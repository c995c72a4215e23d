name: programs
tools:
  pay:
    approval: true
  RefundTool:
    approval: true
  Read Page:
    effect: read
    untrusted: true
