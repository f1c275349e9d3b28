// Finding a node by part of its name or title.
import { html, nothing } from "../vendor/lit-html.js";
import { goTo } from "../canvas/actions.js";
import { model, nodes, titleOf, update } from "../core/state.js";
import { focusOn } from "../core/versions.js";
import { icon } from "./controls.js";

const MOST_MATCHES = 10;
let typed = "";
let active = 0;

function matches() {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [...nodes().values()].filter(({ name, title }) =>
    words.every((word) => `${name} ${title}`.toLowerCase().includes(word)),
  );
  return found
    .map(({ name }) => name)
    .sort((a, b) => a.length - b.length)
    .slice(0, MOST_MATCHES);
}

function type(text) {
  typed = document.querySelector("#search").value = text;
  active = 0;
  update();
}

async function choose(name, { shiftKey }) {
  type("");
  if (shiftKey) await focusOn(name);
  goTo(name, shiftKey ? 0 : undefined);
}

export function search() {
  const found = typed.trim() ? matches() : null;
  const onKey = (event) => {
    const steps = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!found?.length) return;
    if (event.key === "Enter") choose(found[active], event);
    else if (steps) active = (active + steps + found.length) % found.length;
    else return;
    event.preventDefault();
    update();
  };
  const option = (name, at) =>
    html`<div
      id="match-${at}"
      role="option"
      aria-selected=${at === active}
      @mousedown=${(event) => (event.preventDefault(), choose(name, event))}
    >
      ${titleOf(name)}<small>${titleOf(name) === name ? "" : name}</small>
    </div>`;
  return html`<div class="search">
    ${icon("search")}
    <input
      id="search"
      role="combobox"
      aria-label="Find a node"
      aria-expanded=${Boolean(found)}
      aria-controls="matches"
      aria-activedescendant=${found?.length ? `match-${active}` : nothing}
      placeholder="Find a node"
      autocomplete="off"
      ?disabled=${!model()}
      @input=${({ target }) => type(target.value)}
      @keydown=${onKey}
      @blur=${() => type("")}
    /><kbd>/</kbd>
    ${
      found
        ? html`<div id="matches" class="menu" role="listbox">
            ${found.map(option)}
            <p>${found.length ? "Shift+Enter shows only its neighbourhood" : "No node matches"}</p>
          </div>`
        : nothing
    }
  </div>`;
}
