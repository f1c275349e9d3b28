// Small pieces that the panels share.
import { html, nothing } from "../vendor/lit-html.js";

const ICONS = {
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  undo: "M9 5 4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-4",
  redo: "m15 5 5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h4",
  search: "M17 10.500a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  help: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M9.5 9.500a2.5 2.5 0 1 1 3.7 2.200c-.8.4-1.2 1-1.2 1.800M12 16.800v.1",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.500M4 15v5h16v-5",
  down: "m7 10 5 5 5-5",
  back: "m14 7-5 5 5 5",
  next: "m10 7 5 5-5 5",
};

export const icon = (name) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]}></path></svg>`;

export const iconButton = (name, label, run, disabled = false) =>
  html`<button
    class="quiet square"
    title=${label}
    aria-label=${label}
    ?disabled=${disabled}
    @click=${() => run()}
  >
    ${icon(name)}
  </button>`;

/** `options` are [value, label] pairs. */
export const segments = (label, options, chosen, choose) =>
  html`<div class="segments" role="group" aria-label=${label}>
    ${options.map(([value, text]) => html`<button aria-pressed=${value === chosen} @click=${() => choose(value)}>${text}</button>`)}
  </div>`;

/** A list to choose from. It always goes back to showing `chosen`, so the state alone says what is picked. */
export function choice(label, options, chosen, choose) {
  const onChange = ({ target }) => {
    const [value] = options[target.selectedIndex];
    target.selectedIndex = options.findIndex(([other]) => other === chosen);
    choose(value);
  };
  return html`<select aria-label=${label} @change=${onChange}>
    ${options.map(([value, text]) => html`<option .selected=${value === chosen}>${text}</option>`)}
  </select>`;
}

/** Hand a field's text to `commit`. Then the field shows its `data-text` again: the new text only if it was accepted. */
export const committing =
  (commit) =>
  async ({ target }) => {
    const typed = target.value;
    await commit(typed.trim());
    if (target.value === typed) target.value = target.dataset.text;
  };

export const textField = (label, text, commit, id = nothing) =>
  html`<input
    id=${id}
    aria-label=${label}
    .value=${text}
    data-text=${text}
    spellcheck="false"
    autocomplete="off"
    @change=${committing(commit)}
  />`;

export const fact = (label, value) => html`<div class="fact"><span>${label}</span><b>${value}</b></div>`;

export function pickFile(use) {
  const input = Object.assign(document.createElement("input"), { type: "file" });
  input.onchange = () => use(input.files[0]);
  input.click();
}

export function saveFile(name, blob) {
  const link = Object.assign(document.createElement("a"), {
    download: name,
    href: URL.createObjectURL(blob),
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
