/** For the processes that tests start. They end before optimised code pays off, and compiling it is a third of their work. */
export const BRIEF = ['--no-opt'];
