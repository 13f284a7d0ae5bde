// Views describe what they show, and `patch` changes only what differs. Elements so outlive an
// update, and with them focus, selection and scroll. A string can only ever become a text node.

/**
 * Attributes, and besides: `key` tells siblings apart, `on` has listeners, `style` has CSS
 * properties, `value` is that of a control, and `after` is called once the element is in place.
 * @typedef {{
 *   key?: string,
 *   on?: Record<string, (event: any) => void>,
 *   style?: Record<string, string>,
 *   value?: string,
 *   after?: (element: any) => void,
 *   [attribute: string]: unknown,
 * }} Props
 */
/** @typedef {{tag: string, props: Props, children: Content[]}} Sketch */
/** @typedef {Sketch | string | false | null | undefined | Contents} Content */
/** @typedef {Array<Content>} Contents */

const SVG = "http://www.w3.org/2000/svg";
const NO_ATTRIBUTES = new Set(["key", "on", "style", "value", "after"]);

/** @type {WeakMap<Node, Props>} */
const applied = new WeakMap();
/** @type {WeakMap<Node, string>} */
const identities = new WeakMap();

/** @type {(tag: string, props?: Props, ...children: Content[]) => Sketch} */
export const h = (tag, props = {}, ...children) => ({ tag, props, children });

/** @type {(root: Element, content: Content) => void} */
export function patch(root, content) {
  /** @type {(() => void)[]} */
  const afterwards = [];
  patchChildren(root, [content], afterwards);
  afterwards.forEach((call) => call());
}

/** @type {(parent: Element, contents: Content[], afterwards: (() => void)[]) => void} */
function patchChildren(parent, contents, afterwards) {
  const spare = new Map([...parent.childNodes].map((node) => [identities.get(node), node]));
  const nodes = [...identified(contents, "")].map(([identity, content]) => {
    const node = spare.get(identity) ?? create(parent, content);
    spare.delete(identity);
    identities.set(node, identity);
    if (typeof content !== "string") update(/** @type {HTMLElement} */ (node), content, afterwards);
    else if (node.nodeValue !== content) node.nodeValue = content;
    return node;
  });
  spare.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node drops its focus and selection, so the others go round it.
    if (node === next || (node.parentNode && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Without a key a child is known by its place, in which those that are left out count too.
 * @type {(contents: Content[], prefix: string) => Generator<[string, Sketch | string]>}
 */
function* identified(contents, prefix) {
  for (const [place, it] of contents.entries()) {
    if (Array.isArray(it)) yield* identified(it, `${prefix}${place}.`);
    else if (typeof it === "string") yield [`${prefix}${place}`, it];
    else if (it) yield [`${prefix}${it.props.key ?? place} ${it.tag}`, it];
  }
}

/** @type {(node: Node) => boolean} */
const isInUse = (node) =>
  node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);

/** @type {(parent: Element, content: Sketch | string) => ChildNode} */
function create(parent, content) {
  if (typeof content === "string") return new Text(content);
  return document.createElementNS(content.tag === "svg" ? SVG : parent.namespaceURI, content.tag);
}

/** @type {(element: HTMLElement, sketch: Sketch, afterwards: (() => void)[]) => void} */
function update(element, { props, children }, afterwards) {
  const old = applied.get(element) ?? {};
  applied.set(element, props);
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (NO_ATTRIBUTES.has(name) || value === old[name]) continue;
    if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  for (const name of Object.keys({ ...old.style, ...props.style })) {
    element.style.setProperty(name, props.style?.[name] ?? null);
  }
  Object.keys(props.on ?? {}).forEach((type) => element.addEventListener(type, dispatch));
  patchChildren(element, children, afterwards);
  const control = /** @type {HTMLInputElement} */ (element);
  if (props.value !== undefined && control.value !== props.value) control.value = props.value;
  if (props.after) afterwards.push(() => props.after?.(element));
}

/** @type {(this: Element, event: Event) => void} */
function dispatch(event) {
  applied.get(this)?.on?.[event.type]?.(event);
}

const STALE = "heddle-stale";

/** For state that is in neither the URL nor the server's answer. */
export const redraw = () => dispatchEvent(new Event(STALE));

/** @type {(listener: () => void) => void} */
export const onRedraw = (listener) => addEventListener(STALE, listener);
