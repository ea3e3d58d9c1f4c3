// The Node client under node:test, for test_node.py.
'use strict';

const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const {test} = require('node:test');
const {Client, Daemon, SnagError} = require('snag');

const PORT = Number(process.env.PORT);
const SERVER = `require('http').createServer((_, out) => out.end(String(Date.now())))
  .listen(${PORT}, '127.0.0.1')`;
const status = async () => (await fetch(`http://127.0.0.1:${PORT}/`)).status;

test('rules, services, partitions and clocks', async (t) => {
  const snag = await Daemon.start(['--clock', `--service=web=${process.execPath} -e "${SERVER}"`]);
  t.after(() => snag.close());
  const rule = await snag.add({id: 'a/b', node: 'web', status: 503});
  assert.equal(await status(), 503);
  await snag.wait(rule.id);
  await assert.rejects(snag.wait(rule.id, {times: 2, timeoutMs: 10}), /1 of 2 times/);
  assert.deepEqual((await snag.events()).map((event) => event.node).filter(Boolean), ['web']);
  await snag.add({id: 'exempt', path: '/', final: true, pass: true});
  await snag.move('exempt', rule.id);
  assert.equal(await status(), 200);
  await snag.move('exempt', null);
  assert.equal(await status(), 503);
  await snag.clear();
  const idle = net.connect(PORT, '127.0.0.1').on('error', () => {});
  idle.write('GET / HTTP/1.1\r\nHost: web\r\n\r\n');
  await once(idle, 'data');
  const reset = once(idle, 'error');
  assert.equal((await snag.cut({port: PORT})).length, 1);
  assert.equal((await reset)[0].code, 'ECONNRESET');

  await snag.clock('set', '2100-01-01T00:00Z', {node: 'web'});
  assert.equal((await snag.service('web', 'restart')).state, 'running');
  assert.ok(await (await fetch(`http://127.0.0.1:${PORT}/`)).json() >= Date.UTC(2100, 0));

  const curl = ['-s', '--max-time', '0.2', `http://127.0.0.1:${PORT}/`];
  const app = await snag.spawn(`read go; curl ${curl.join(' ')}`, [], {name: 'app', shell: true});
  await snag.partition('app', ['web']);
  app.stdin.end('\n');
  assert.deepEqual(await once(app, 'exit'), [28, null]);
  await snag.heal();
  await snag.partition('app', 'web', {oneWay: true, for: '1h'});
  assert.deepEqual((await snag.rules()).map((each) => [each.node, each.steps, each.duration]), [
    ['app', [{cut: 'hang', stream: 'up'}], '1h'],
    ['web', [{cut: 'hang'}], '1h'], // A listed rule leaves out the default stream, down.
  ]);
  await snag.heal();
  assert.deepEqual(await snag.rules(), []);
  await snag.withRule('side=client connect=refuse', async () =>
    assert.throws(() => execFileSync('curl', curl, {env: snag.environment()}), {status: 7}));

  await snag.close();
  assert.ok(!fs.existsSync(snag.socket));
  await assert.rejects(status());
});

test('a rule that never fires, and errors', async (t) => {
  const snag = await Daemon.start([`--dashboard=127.0.0.1:${PORT}`, '--token=secret']);
  t.after(() => snag.close());
  const warned = once(process, 'warning');
  assert.equal(await snag.withRule('port=1 delay=1s', async () => 5), 5);
  assert.match((await warned)[0].message, /never fired/);
  await assert.rejects(snag.withRule('port=1 delay=1s', async () => {}, {mustFire: true}),
                       /never fired/);
  await assert.rejects(snag.add({delay: 'soon'}), {name: 'SnagError', status: 400, key: 'delay'});
  const url = `http://127.0.0.1:${PORT}`;
  assert.deepEqual(await new Client({url, token: 'secret'}).rules(), []);
  await assert.rejects(new Client({url, token: 'wrong'}).rules(), {status: 401});
  await assert.rejects(Daemon.start(['--nonsense']), /--nonsense/);
  await assert.rejects(Daemon.start([], {binary: '/no/snag'}), SnagError);
});
