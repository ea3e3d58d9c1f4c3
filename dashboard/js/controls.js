// The top bar: the master switch, spike, the seed and the reset of the counters.

import { request } from "./api.js";
import { bindSwitch, byId, setText } from "./dom.js";
import { action, attempt } from "./toast.js";

let state = {};

export function showState(latest) {
  const seed = byId("seed");
  const edited = document.activeElement === seed && seed.value !== state.seed;
  state = latest;
  if (!edited && seed.value !== state.seed) seed.value = state.seed;
  showMaster(state.enabled);
  setText(byId("master-text"), state.enabled ? "Faults on" : "Faults off");
  byId("spike").classList.toggle("primary", state.spike);
  setText(
    byId("spike"),
    state.spike ? `Cancel spike · ${Math.ceil(state.spike_remaining_s)} s` : "Spike",
  );
}

const change = async (changes) => showState(await request("PATCH", "v1/state", changes));

const showMaster = bindSwitch(byId("master"), (enabled) => attempt(() => change({ enabled })));

async function resetCounters() {
  await request("DELETE", "v1/stats");
  return "The counters are reset.";
}

async function setSeed() {
  await change({ seed: byId("seed").value.trim() });
  return `The seed is ${state.seed}, and each rule's draws start again.`;
}

byId("spike").addEventListener("click", action(() => change({ spike: !state.spike })));
byId("reset").addEventListener("click", action(resetCounters));
byId("seed-form").addEventListener("submit", action(setSeed));
