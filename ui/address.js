// Keeps the page's address in step with the view. Python gives its query, and the map adds the camera.

const WHEEL_PAUSE_MS = 800;
const CAMERA_REST_MS = 150;

let [given, camera, written, gestured, wheeledAt, timer] = [null, null, null, false, 0, null];

// One gesture makes at most one step of history, however long it plays or drags.
const listen = (type, listener) => addEventListener(type, listener, { capture: true, passive: true });
const begin = () => {
  if (timer) write();
  gestured = true;
};
listen("pointerdown", begin);
listen("keydown", (event) => event.repeat || begin());
listen("change", (event) => event.target.matches?.("select") && begin());
listen("wheel", ({ timeStamp }) => {
  if (timeStamp - wheeledAt > WHEEL_PAUSE_MS) begin();
  wheeledAt = timeStamp;
});

// Streamlit repeats a query in later runs, so Back's is marked, to be applied once. Streamlit is then told again.
listen("popstate", ({ isTrusted }) => {
  if (!given || !isTrusted) return;
  gestured = false;
  history.replaceState({}, "", `${location.pathname}?${joined(...without("back"), `back=${Date.now()}`)}`);
  dispatchEvent(new PopStateEvent("popstate"));
});

const joined = (...parts) => parts.filter(Boolean).join("&");
const fields = () => location.search.slice(1).split("&");
const without = (...names) => fields().filter((field) => !names.includes(field.split("=")[0]));

/** Whether Python has yet to hear of the user's Back or Forward. */
function behind({ back }) {
  const mark = new URLSearchParams(location.search).get("back");
  return mark !== null && mark !== back;
}

function write() {
  timer = clearTimeout(timer);
  if (!given || behind(given) || given.path !== location.pathname) return;
  const embedding = fields().filter((field) => /^embed(_options)?=\w{1,40}$/.test(field)).slice(0, 9);
  const query = joined(given.query, given.viewing && camera && `camera=${camera}`, ...embedding);
  const { href } = new URL(location.pathname + (query && `?${query}`), location.href);
  if (href !== location.href) {
    const stepping = gestured && location.href === written;
    history[stepping ? "pushState" : "replaceState"]({}, "", href);
    gestured = false;
  }
  written = href;
}

export function look(text) {
  camera = text;
  clearTimeout(timer);
  timer = setTimeout(write, CAMERA_REST_MS);
}

/** The address without what opens the data: the token, and the handle of what the server holds. */
export function linkToShare() {
  write();
  const query = joined(given?.shared, ...without("token", "data"));
  return location.origin + location.pathname + (query && `?${query}`);
}

export default function show({ data }) {
  if (given && data.session !== given.session) return location.reload(); // the new session had an old address
  if (data.turn <= given?.turn || behind(data)) return;
  if (data.arrival !== given?.arrival) camera = data.camera;
  given = { ...data, path: location.pathname };
  write();
}
