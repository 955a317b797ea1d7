/** Keeps the keyboard's place when what has the focus is removed or hidden, whether by the viewer or from elsewhere. */

/** The element that had the focus and then its ancestors, each with its place among its siblings if it is a row. */
type Trail = { element: HTMLElement; row?: number }[];

const ROW = "li, .turn";
/** For the page and for each dialog, since what opened a dialog may be gone by the time it closes. */
const trails = new WeakMap<Element, Trail>();
let last: Element | undefined;

const isShown = (element: Element) => element.checkVisibility({ visibilityProperty: true });

function note({ target }: FocusEvent) {
  const trail: Trail = [];
  for (let element = target as HTMLElement; element.parentElement; element = element.parentElement) {
    trail.push({
      element,
      row: element.matches(ROW) ? [...element.parentElement.children].indexOf(element) : undefined,
    });
  }
  last = target as Element;
  trails.set(last.closest("dialog") ?? document.body, trail);
}

/** It is never another button, which a second press of Enter would set off. */
function nearest(trail: Trail): HTMLElement | undefined {
  const place = trail.findIndex(({ element }) => isShown(element));
  const [left, row] = [trail[place]?.element, trail[place - 1]?.row];
  if (!left || left.querySelector("main")) return undefined;
  const upToRow = row === undefined ? [] : [...left.children].slice(0, row + 1);
  return (upToRow.findLast((each) => each.matches(ROW)) as HTMLElement | undefined) ?? left;
}

function mend() {
  if (!last || isShown(last)) return;
  const dialog = [...document.querySelectorAll<HTMLElement>("dialog[open]")].at(-1);
  const heir = nearest(trails.get(dialog ?? document.body) ?? []) ?? dialog ?? document.querySelector("main");
  if (!heir) return;
  if (heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

export function keepFocus() {
  document.addEventListener("focusin", note);
  new MutationObserver(mend).observe(document.body, { subtree: true, childList: true, attributeFilter: ["class"] });
}
