// Keeps each tab's work in the browser, so that a reload loses nothing.
import { notify, onUpdate, state } from "./state.js";

const KEPT_DAYS = 30;
// Saved apart, so that a click does not write out every version of a large model.
const PARTS = {
  work: ["history"],
  learning: ["table", "job"],
  view: ["at", "mode", "findings", "tool", "selected", "target", "explaining", "drafts"],
};

// A duplicated tab inherits the key. It reads from that, and then writes under a key of its own.
const inherited = sessionStorage.getItem("tab");
const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
const tab = inherited && reloaded ? inherited : crypto.getRandomValues(new Uint32Array(3)).join("-");

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("bayesloom", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("tabs").createIndex("time", "time");
const database = await settled(opening).catch(cannotSave);
const saved = {};

function cannotSave() {
  notify("This browser cannot keep your work, so download it before you reload.", { kind: "warning" });
}

function save() {
  for (const [part, fields] of Object.entries(PARTS)) {
    if (fields.every((field) => saved[field] === state[field])) continue;
    const values = Object.fromEntries(fields.map((field) => [field, state[field]]));
    Object.assign(saved, values);
    const transaction = database.transaction("tabs", "readwrite");
    transaction.onabort = cannotSave;
    transaction.objectStore("tabs").put({ values, time: Date.now() }, [tab, part]);
    transaction.commit();
  }
}

/** Put this tab's saved work into the state, and save from then on. */
export async function restore() {
  if (!database) return;
  const store = database.transaction("tabs", "readwrite").objectStore("tabs");
  for (const part of inherited ? Object.keys(PARTS) : [])
    Object.assign(state, (await settled(store.get([inherited, part])))?.values);
  const old = IDBKeyRange.upperBound(Date.now() - KEPT_DAYS * 86_400_000);
  for (const key of await settled(store.index("time").getAllKeys(old))) store.delete(key);
  state.at = Math.min(state.at, state.history.length - 1);
  sessionStorage.setItem("tab", tab);
  onUpdate(save);
}
