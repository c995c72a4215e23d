// `scripts/build-console.mjs` writes this module. It is code and not a file to read, so that an app's bundler takes it along.

/** The whole console, with its script and its styles inline. */
export const html: string;
/** The hashes of that script and those styles, as a Content-Security-Policy writes them. */
export const scriptHash: string;
export const styleHash: string;
