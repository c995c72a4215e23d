// Runs once in the sandbox, before the SDK freezes its globals.
//
// The SDK takes a stack trace for every promise, to answer the call-stack query, and that was half of all the time
// spent in workflows. No user code runs here, so the traces say nothing that `status` does not.
Reflect.deleteProperty(Error, 'stackTraceLimit');
