// The top bar: the master switch, spike, the seed and the reset of the counters.

import { request } from "./api.js";
import { bindSwitch, byId, setText } from "./dom.js";
import { attempt, toast } from "./toast.js";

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
byId("spike").addEventListener("click", () => attempt(() => change({ spike: !state.spike })));
byId("reset").addEventListener("click", () => attempt(() => request("DELETE", "v1/stats")));
byId("seed-form").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => {
    await change({ seed: byId("seed").value.trim() });
    toast(`The seed is now ${state.seed}`);
  });
});
