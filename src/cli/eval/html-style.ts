export const REPORT_STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #172033; --muted: #5b6578; --line: #e0e4ea;
  --good: #15703a; --good-fill: #e3f5e9; --bad: #b3261e; --bad-fill: #fdeae8; --warn: #855400; --warn-fill: #fdf3d9; --accent: #2f5bd8 }
@media (prefers-color-scheme: dark) { :root { --page: #0f131a; --card: #181e28; --ink: #e6eaf1; --muted: #9aa5b8; --line: #2b3442;
  --good: #6fd695; --good-fill: #15301f; --bad: #ff9a91; --bad-fill: #3b1b19; --warn: #eec463; --warn-fill: #352a10; --accent: #85a5ff } }
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums }
main { max-width: 1120px; margin: 0 auto; padding: 32px 20px 64px }
h1 { display: flex; flex-wrap: wrap; gap: 12px; align-items: center; margin: 0; font-size: 26px; overflow-wrap: anywhere }
h2 { margin: 32px 0 10px; font-size: 16px }
h3 { margin: 0 0 4px; font-size: 12px; color: var(--muted); font-weight: 600 }
p { margin: 6px 0; overflow-wrap: anywhere }
pre { margin: 0; padding: 8px 10px; max-height: 320px; overflow: auto; background: var(--page); border-radius: 6px;
  font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
.muted { color: var(--muted) } .good { color: var(--good) } .bad { color: var(--bad) } .warn { color: var(--warn) }
.pill { padding: 2px 10px; border-radius: 99px; background: var(--page); font-size: 13px; font-weight: 600; white-space: nowrap }
.pill.good { background: var(--good-fill) } .pill.bad { background: var(--bad-fill) } .pill.warn { background: var(--warn-fill) }
.failures { margin: 16px 0 0; padding: 12px 16px 12px 34px; background: var(--bad-fill); color: var(--bad); border-radius: 10px; overflow-wrap: anywhere }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; overflow-x: auto }
table { width: 100%; border-collapse: collapse }
th, td { padding: 10px 16px; text-align: left; white-space: nowrap }
th, .head { color: var(--muted); font-size: 12px; font-weight: 600 }
td { border-top: 1px solid var(--line) } td:first-child { font-weight: 600 }
td:last-child { width: 34%; min-width: 220px }
svg { display: block; width: 100%; height: 16px; overflow: visible }
line { stroke: currentColor; stroke-linecap: round } circle { fill: currentColor }
.track { color: var(--line); stroke-width: 2 } .range { stroke-width: 8; opacity: .35 } .mark { color: var(--muted); stroke-width: 2 } .accent { color: var(--accent) }
.row { display: grid; grid-template-columns: minmax(170px, 3fr) repeat(var(--scorers), 112px) minmax(170px, 3fr); gap: 12px; padding: 10px 16px }
.row > * { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.head, details { min-width: calc(384px + var(--scorers) * 124px) }
details { border-top: 1px solid var(--line) }
summary { cursor: pointer } summary:hover { background: var(--page) } summary::-webkit-details-marker { display: none }
summary > :first-child { font-weight: 600 }
summary > :first-child::before { content: "\\25B8"; display: inline-block; width: 16px; color: var(--muted) }
[open] > summary > :first-child::before { content: "\\25BE" }
small { font-size: 12px; font-weight: 600 }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 12px; margin: 0 16px 0 32px; padding: 12px 0 }
.pair > * { min-width: 0 } .pair + .pair { border-top: 1px dashed var(--line) } pre + h3 { margin-top: 8px }
`;
