// Loaded before the docs' code, so that a snippet which would call an outside service fails instead.
import { Socket } from 'node:net';

const { connect } = Socket.prototype;

Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = (typeof first === 'object' ? first.host : typeof second === 'string' && second) || 'localhost';
  if (!['localhost', '127.0.0.1', '::1'].includes(host)) throw new Error(`The docs' code may not connect to ${host}.`);
  return connect.apply(this, args);
};
