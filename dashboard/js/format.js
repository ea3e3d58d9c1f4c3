// Numbers, times and commands as the page writes them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

export const count = (number) => whole.format(number);
export const compact = (number) => (number < 10_000 ? count(number) : short.format(number));
export const percent = (probability) => `${rounded.format(probability * 100)}%`;
export const time = (unixSeconds) => clock.format(unixSeconds * 1000);

export function bytes(number) {
  let unit = 0;
  for (; number >= 999.5 && unit < BYTE_UNITS.length - 1; unit++) number /= 1000;
  return `${rounded.format(number)} ${BYTE_UNITS[unit]}`;
}

export function age(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${Math.floor(seconds)} s`;
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** How far a clock is from the real time, such as "+2 h 5 min". */
export function offset(seconds) {
  const size = Math.round(Math.abs(seconds));
  const hours = Math.floor(size / 3600);
  const text = hours >= 48 ? `${count(Math.floor(hours / 24))} d ${hours % 24} h` : age(size);
  return `${seconds < 0 ? "−" : "+"}${text.replace(/ 0 \w+$/, "")}`;
}

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

export function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
