// Stands in for Node's own types while tsc checks the client. Not every build of Node has them.
declare module 'node:child_process' {
  export type ChildProcess = any;
  export type SpawnOptions = any;
  export const execFileSync: any, spawn: any, spawnSync: any;
}
declare module 'node:events';
declare module 'node:fs';
declare module 'node:http';
declare module 'node:os';
declare module 'node:timers/promises';
declare const process: any;
