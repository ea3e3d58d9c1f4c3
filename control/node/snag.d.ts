/** Steer snag from Node: `Client` talks to a running daemon, and `Daemon` starts its own. */
import {ChildProcess, SpawnOptions} from 'node:child_process';

/** Words, such as 'port=5432 delay=200ms', or an object of the same keys and perhaps an `id`. */
export type RuleSpec = string | {id?: string; [key: string]: unknown};
export type Environment = Record<string, string | undefined>;
export type ServiceAction =
  'pause' | 'resume' | 'stop' | 'kill' | 'start' | 'restart' | 'disconnect' | 'reconnect';
export type ClockAction = 'freeze' | 'resume' | 'advance' | 'skew' | 'set' | 'reset';

export interface Rule {
  id: string;
  steps: Record<string, unknown>[];
  [key: string]: unknown;
}

export interface Counters {
  matched: number;
  applied: number;
  active: number;
  skipped: number;
}

export interface Process {
  pid: number;
  name: string;
  node?: string;
}

export interface Stats {
  connections: {total: number; open: number; untracked: number};
  requests: number;
  faults: number;
  lost_bytes: number;
  processes: Process[];
  rules: Record<string, Counters>;
}

export interface State {
  enabled: boolean;
  spike: boolean;
  seed: string;
  tls: boolean;
  clock: boolean;
  ready: boolean;
  stopping: boolean;
}

export interface Node {
  name: string;
  state: 'starting' | 'running' | 'paused' | 'stopped' | 'exited';
  kind: 'service' | 'run' | 'name';
  disconnected: boolean;
  processes: Process[];
  ports: number[];
}

export interface Clock {
  node: string | null;
  frozen: boolean;
  time: string;
  offset_s: number;
}

/** A refusal has the HTTP `status`, and for a bad rule its place. */
export class SnagError extends Error {
  status?: number;
  rule?: string;
  key?: string;
  step?: number;
}

export interface ClientOptions {
  /** The default is $SNAG_URL, or else $SNAG_SOCKET. */
  socket?: string;
  url?: string;
  token?: string;
  /** The default is $SNAG_BINARY, or else `snag` on the PATH. */
  binary?: string;
}

/** When a promise of a change is fulfilled, the change is in force in every attached process. */
export class Client {
  constructor(options?: ClientOptions);
  readonly socket: string | undefined;

  /** Calls any route. The daemon's warnings become process warnings. */
  request(method: string, route: string, body?: unknown): Promise<any>;

  /** A rule with the same `id` is replaced. */
  add(rule: RuleSpec): Promise<Rule>;
  /** Adds it for the length of `use`. If it never fires, this warns, or with `mustFire` rejects. */
  withRule<T>(
    rule: RuleSpec, use: (rule: Rule) => T | Promise<T>,
    options?: {mustFire?: boolean}): Promise<T>;
  remove(id: string): Promise<void>;
  /** Puts a rule in front of another, or with null last, and restarts nothing. */
  move(id: string, before: string | null): Promise<void>;
  clear(): Promise<void>;
  rules(): Promise<Rule[]>;
  /** Rejects if the rule has not fired that often in time. The default is once in 30 s. */
  wait(id: string, options?: {times?: number; timeoutMs?: number}): Promise<void>;
  /** Resets the connections that match keys select, and gives their ids. */
  cut(keys: Record<string, string | number>): Promise<number[]>;

  state(): Promise<State>;
  stats(): Promise<Stats>;
  /** The latest 200. */
  events(): Promise<Record<string, any>[]>;

  nodes(): Promise<Node[]>;
  service(name: string, action: ServiceAction): Promise<Node>;
  partition(
    one: string | string[], other: string | string[],
    options?: {oneWay?: boolean; for?: string}): Promise<void>;
  heal(): Promise<void>;
  /** `value` is a duration such as '2h', or a time. With no action, it only shows the clocks. */
  clock(action?: ClockAction, value?: string | Date, options?: {node?: string}): Promise<Clock[]>;

  /** `base` (default: process.env), with what puts a program under this daemon. */
  environment(base?: Environment): Environment;
  /** child_process.spawn, under this daemon. A Go program gets the relay by itself. */
  spawn(
    command: string, args?: string[],
    options?: SpawnOptions & {name?: string; relay?: boolean}): Promise<ChildProcess>;
}

export class Daemon extends Client {
  /** `args` go to `snag daemon`. It is fulfilled once each --service is ready. */
  static start(args?: string[], options?: {binary?: string}): Promise<Daemon>;
  /** What the daemon has printed so far. */
  log(): string;
  /** Ends the programs from `spawn`, and then the daemon. It may be called again. */
  close(): Promise<void>;
}

/**
 * Puts this process under a daemon of its own, and gives its client. Call it before anything else
 * with an effect: it runs the program again under `snag run ARGS`, and exits as that does. Under
 * Jest, which must be started by `snag run`, it gives the client of that daemon.
 */
export function preload(args?: string[]): Client;
