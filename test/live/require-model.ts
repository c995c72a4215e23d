export default function setup() {
  const missing = ['OPENAI_BASE_URL', 'MODEL'].filter((name) => !process.env[name]?.trim());
  if (missing.length === 0) return;
  console.error(
    `The live tests call a real model on an OpenAI-compatible server. Set ${missing.join(' and ')}, for example:\n\n` +
      '  OPENAI_BASE_URL=http://127.0.0.1:8080 MODEL=openai/local npm run test:live\n\n' +
      'CONTRIBUTING.md tells how to serve one.',
  );
  process.exit(2);
}
