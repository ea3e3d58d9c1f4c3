// snag.d.ts describes all that is exported.
'use strict';

const {execFileSync, spawn, spawnSync} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const {setTimeout: sleep} = require('node:timers/promises');

/** @typedef {import('./snag').Client} Api */
/** @typedef {import('./snag').Daemon} DaemonApi */
/** @typedef {import('node:child_process').ChildProcess} ChildProcess */

const POLL_MS = 5;
const STOP_GRACE_MS = 5000;
const LONGEST_WAIT_MS = 60000;
const PRELOADED = 'SNAG_NODE_PRELOADED';

class SnagError extends Error {
  name = 'SnagError';
}

const findBinary = (/** @type {string=} */ binary) => binary ?? (process.env.SNAG_BINARY || 'snag');
const routeOf = (/** @type {string} */ kind, /** @type {string} */ id) =>
  `/v1/${kind}/${encodeURIComponent(id)}`;
const withDefaults = (/** @type {string[]} */ args) =>
  args.some((word) => word.startsWith('--dashboard')) ? args : ['--dashboard=off', ...args];
const isRunning = (/** @type {ChildProcess} */ child) =>
  child.exitCode === null && child.signalCode === null;

/** At a second request, a daemon kills the services that have not ended. */
async function stop(/** @type {ChildProcess} */ child) {
  for (const signal of ['SIGTERM', 'SIGTERM', 'SIGKILL']) {
    if (!isRunning(child)) return;
    child.kill(signal);
    await Promise.race([once(child, 'exit'), sleep(STOP_GRACE_MS, null, {ref: false})]);
  }
}

/** The options of http.request for a daemon on TCP. The URL that it prints has its token. */
function addressOf(/** @type {string} */ text, /** @type {string=} */ given) {
  const url = new URL(text.includes('://') ? text : `http://${text}`);
  const token = (url.searchParams.get('token') ?? given ?? process.env.SNAG_TOKEN)?.trim();
  if (url.protocol !== 'http:') throw new SnagError(`${url.origin}: a daemon speaks plain http`);
  if (!token) throw new SnagError(`${url.origin} needs a token: pass it, or set SNAG_TOKEN`);
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: url.port || 7624,
    headers: {Authorization: `Bearer ${token}`},
  };
}

/** @implements {Api} */
class Client {
  #address;
  #binary;

  /** @param {import('./snag').ClientOptions} options */
  constructor({socket, url, token, binary} = {}) {
    url ??= socket ? undefined : process.env.SNAG_URL;
    /** @type {string | undefined} */
    this.socket = url ? undefined : socket ?? process.env.SNAG_SOCKET;
    if (!url && !this.socket) {
      throw new SnagError('no daemon is named: pass its socket, or start this under `snag run`');
    }
    this.#address = url ? addressOf(url, token) : {socketPath: this.socket};
    this.#binary = findBinary(binary);
  }

  /** @type {Api['request']} */
  async request(method, route, body = undefined) {
    const request = http.request({...this.#address, method, path: route, agent: false});
    let response;
    let text = '';
    try {
      request.on('error', () => {}); // the daemon may refuse a body before it has all been sent
      request.end(body === undefined ? undefined : JSON.stringify(body));
      [response] = await once(request, 'response');
      for await (const piece of response.setEncoding('utf8')) text += piece;
    } catch (error) {
      throw new SnagError(`no answer from a snag daemon: ${error}`);
    }
    for (const warning of response.headersDistinct['snag-warning'] ?? []) {
      process.emitWarning(warning, 'SnagWarning');
    }
    const isJson = response.headers['content-type'] === 'application/json';
    const answer = isJson ? JSON.parse(text) : text;
    if (response.statusCode < 400) return answer;
    const {error = response.statusMessage, rule, key, step} = answer;
    throw Object.assign(new SnagError(error), {status: response.statusCode, rule, key, step});
  }

  /** @type {Api['add']} */
  add(rule) {
    if (typeof rule === 'string') return this.request('POST', '/v1/rules', {words: rule});
    return rule.id ? this.request('PUT', routeOf('rules', rule.id), rule)
                   : this.request('POST', '/v1/rules', rule);
  }

  /** @type {Api['withRule']} */
  async withRule(spec, use, options = {}) {
    const {mustFire} = options;
    const rule = await this.add(spec);
    try {
      const result = await use(rule);
      const counters = (await this.stats()).rules[rule.id];
      const onlyPasses = rule.steps.every((step) => step.pass);
      if (counters && !counters[onlyPasses ? 'matched' : 'applied'] && mustFire !== false) {
        const problem = `rule ${rule.id} never fired: it matched ${counters.matched} times, ` +
          `and had ${counters.skipped} faults skipped`;
        if (mustFire) throw new SnagError(problem);
        process.emitWarning(problem, 'SnagWarning');
      }
      return result;
    } finally {
      await this.remove(rule.id).catch((error) => error.status === 404 || Promise.reject(error));
    }
  }

  /** @type {Api['remove']} */
  async remove(id) {
    await this.request('DELETE', routeOf('rules', id));
  }

  /** @type {Api['move']} */
  async move(id, before) {
    await this.request('PATCH', routeOf('rules', id), {before: before ?? null});
  }

  async clear() {
    await this.request('DELETE', '/v1/rules');
  }

  /** @type {Api['rules']} */
  async rules() {
    return (await this.request('GET', '/v1/rules')).rules;
  }

  /** @type {Api['wait']} */
  async wait(id, {times = 1, timeoutMs = 30000} = {}) {
    for (let leftMs = timeoutMs; ; leftMs -= LONGEST_WAIT_MS) {
      const query = `times=${times}&timeout=${Math.min(leftMs, LONGEST_WAIT_MS)}ms`;
      const {fired, applied} = await this.request('GET', `${routeOf('wait', id)}?${query}`);
      if (fired) return;
      if (leftMs <= LONGEST_WAIT_MS) {
        throw new SnagError(`rule ${id} has fired ${applied} of ${times} times`);
      }
    }
  }

  /** @type {Api['cut']} */
  async cut(keys) {
    return (await this.request('POST', '/v1/cut', keys)).connections;
  }

  /** @type {Api['state']} */
  state() {
    return this.request('GET', '/v1/state');
  }

  /** @type {Api['stats']} */
  stats() {
    return this.request('GET', '/v1/stats');
  }

  /** @type {Api['events']} */
  async events() {
    /** @type {string} */
    const stream = await this.request('GET', '/v1/events?backlog=200&follow=no');
    return stream.split('\n').filter((line) => line.startsWith('data:'))
      .map((line) => JSON.parse(line.slice('data:'.length)));
  }

  /** @type {Api['nodes']} */
  async nodes() {
    return (await this.request('GET', '/v1/nodes')).nodes;
  }

  /** @type {Api['service']} */
  service(name, action) {
    return this.request('POST', routeOf('services', name), {action});
  }

  /** @type {Api['partition']} */
  async partition(one, other, options = {}) {
    const groups = [String(one), String(other)];
    const body = {groups, one_way: options.oneWay, for: options.for};
    await this.request('POST', '/v1/partitions', body);
  }

  async heal() {
    await this.request('DELETE', '/v1/partitions');
  }

  /** @type {Api['clock']} */
  async clock(action, value, options = {}) {
    const change = action && {action, value, node: options.node};
    return (await this.request(change ? 'POST' : 'GET', '/v1/clock', change)).clocks;
  }

  #socketOption() {
    if (!this.socket) throw new SnagError('a program attaches through a socket, and not a URL');
    return ['--socket', this.socket];
  }

  /** @type {Api['environment']} */
  environment(base = process.env) {
    const words = ['env', '--json', ...this.#socketOption()];
    return {...base, ...JSON.parse(execFileSync(this.#binary, words, {env: base}))};
  }

  /** @type {Api['spawn']} */
  async spawn(command, args = [], {name = '', relay = false, shell = false, ...options} = {}) {
    const words = shell ? ['/bin/sh', '-c', [command, ...args].join(' ')] : [command, ...args];
    const child = spawn(this.#binary, [
      'run', '--attach', '--quiet', ...this.#socketOption(), ...(name ? ['--name', name] : []),
      ...(relay ? ['--relay'] : []), '--', ...words], options);
    await once(child, 'spawn');
    const isListed = async () =>
      (await this.nodes()).some((node) => node.name === name && node.kind !== 'name');
    while (name && isRunning(child) && !(await isListed())) await sleep(POLL_MS);
    return child;
  }
}

/** @implements {DaemonApi} */
class Daemon extends Client {
  /** @type {ChildProcess[]} the daemon, and then the programs */
  #children = [];
  #folder = '';
  #log = '';

  /** @type {typeof import('./snag').Daemon.start} */
  static async start(args = [], {binary = findBinary()} = {}) {
    const folder = fs.mkdtempSync(`${os.tmpdir()}/snag-`);
    const daemon = new Daemon({socket: `${folder}/snag.sock`, binary});
    daemon.#folder = folder;
    const child = spawn(binary, ['daemon', `--socket=${daemon.socket}`, ...withDefaults(args)],
                        {stdio: ['ignore', 'ignore', 'pipe']});
    const note = (/** @type {unknown} */ text) => { daemon.#log += text; };
    child.stderr.setEncoding('utf8').on('data', note);
    const ended = once(child, 'close').catch(note);
    daemon.#children.push(child);
    while (isRunning(child)) {
      if ((await daemon.state().catch(() => null))?.ready) return daemon;
      await sleep(POLL_MS);
    }
    await ended;
    await daemon.close();
    throw new SnagError(`snag daemon did not start: ${daemon.#log.trim()}`);
  }

  log() {
    return this.#log;
  }

  /** @type {Api['spawn']} */
  async spawn(command, args, options) {
    const child = await super.spawn(command, args, options);
    this.#children.push(child);
    return child;
  }

  async close() {
    while (this.#children.length) await stop(this.#children.pop());
    fs.rmSync(this.#folder, {recursive: true, force: true});
  }
}

/** @type {typeof import('./snag').preload} */
function preload(args = []) {
  const socket = process.env.SNAG_SOCKET;
  if (process.env.JEST_WORKER_ID && !socket) {
    throw new SnagError('start Jest under snag: snag run -- npx jest --runInBand');
  }
  if (process.env.JEST_WORKER_ID || process.env[PRELOADED]) {
    delete process.env[PRELOADED];
    return new Client({socket});
  }
  const ownSocket = `${os.tmpdir()}/snag-node-${process.pid}.sock`;
  const {status, signal, error} = spawnSync(findBinary(), [
    'run', '--quiet', '--no-wait', ...withDefaults(args), '--',
    process.execPath, ...process.execArgv, ...process.argv.slice(1),
  ], {stdio: 'inherit', env: {...process.env, [PRELOADED]: '1', SNAG_SOCKET: ownSocket}});
  if (error) throw new SnagError(`put snag on the PATH, or set SNAG_BINARY: ${error}`);
  return process.exit(status ?? 128 + os.constants.signals[signal]);
}

module.exports = {Client, Daemon, SnagError, preload};
