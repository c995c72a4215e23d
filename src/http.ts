// The entry point `evercrew/http`. Like `evercrew/client`, it can be bundled into a web app.
export { apiKeys, type JwtOptions, jwt } from './http/authenticators.js';
export { createHandler } from './http/create-handler.js';
export type { HandlerOptions } from './http/route-dispatcher.js';
