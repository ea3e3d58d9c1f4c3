// What a journey asks of a page. It runs in a world of its own, which the page's scripts cannot see,
// and changes nothing in the document. Names and roles are the browser's own.
globalThis.snag = (() => {
  const CONTROLS_MAX = 300;
  const QUIET_MS = 20;
  const RESTLESS_MS = 400;
  const CONTROLS = `a[href], button, input:not([type=hidden]), select, textarea, summary, [onclick],
    [contenteditable=""], [contenteditable=true], [role=button], [role=link], [role=tab], [role=menuitem],
    [role=checkbox], [role=radio], [role=switch], [role=option]`;
  const FLAWS_MAX = 8; // of each kind
  const SENDS = /\b(submit|save|send|pay|buy|order|checkout|create|confirm|publish)\b/i;
  const ACTS_ELSEWHERE = /\b(copy|print|share)\b/i;
  const LOADING_NAME = /(^|\s)([\w-]*[-_])?(spinner|loader|loading|skeleton)($|\s)/i;
  const LOADING_TEXT = /^(loading|please wait)\b[^.…!]{0,24}(\.\.\.|…)$|^loading$/i;

  let changes = 0;
  let mark;
  let covers = [];
  const observer = new MutationObserver(() => changes++);
  const observe = (root) =>
    observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  observe(document);
  for (const type of ["invalid", "copy", "scroll", "toggle", "play", "pause", "fullscreenchange"]) {
    addEventListener(type, () => changes++, true);
  }

  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const frame = () => Promise.race([new Promise(requestAnimationFrame), pause(100)]);
  // A form's fields hide those of its properties that have their names.
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name) ?? "";
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const short = (text, length) => [...text.replace(/\s+/g, " ").trim()].slice(0, length).join("");
  const textsOf = (element) =>
    [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

  function* everything(root = document) {
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (element.shadowRoot) {
        observe(element.shadowRoot);
        yield* everything(element.shadowRoot);
      }
    }
  }

  function holds(ancestor, node) {
    while (node && node !== ancestor) node = parentOf(node);
    return Boolean(node);
  }

  function isShown(element) {
    const box = element.getBoundingClientRect();
    return (
      box.width > 1 && box.height > 1 && box.right + scrollX > 0 && box.bottom + scrollY > 0 &&
      element.checkVisibility({ checkOpacity: true, checkVisibilityCSS: true })
    );
  }

  function focused() {
    let element = document.activeElement;
    while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element === document.body ? null : element;
  }

  // Such as button#save or div.card p. Ids and classes with digits are often made anew at each load.
  function describe(element) {
    const steady = (name) => name && name.length <= 40 && !/\d/.test(name);
    const tag = element.localName;
    if (steady(attribute(element, "id"))) return `${tag}#${attribute(element, "id")}`;
    if (steady(attribute(element, "name"))) return `${tag}[name=${attribute(element, "name")}]`;
    const classes = [...element.classList].filter(steady).slice(0, 2);
    const outer = !classes.length && element.parentElement?.closest("body :is([id], [class])");
    return outer ? `${describe(outer).split(" ")[0]} ${tag}` : [tag, ...classes].join(".");
  }

  const isSubmit = (element) => element.form && element.matches("[type=submit], [type=image], button:not([type])");

  function kindOf(element) {
    if (element.matches("a[href]")) return "link";
    if (element.matches("select")) return "select";
    if (element.matches("textarea") || element.isContentEditable) return "text";
    if (element.matches("input[type=checkbox], input[type=radio]")) return "toggle";
    if (isSubmit(element)) return "submit";
    if (element.matches("input") && !/^(button|submit|image|reset|file)$/.test(element.type)) return "text";
    return SENDS.test(element.computedName ?? "") ? "submit" : "button";
  }

  function isOffLimits(element) {
    if (element.matches("a[href]") && element.origin !== location.origin && element.protocol !== "javascript:") {
      return true;
    }
    return element.matches(":disabled, [aria-disabled=true], [readonly], [inert], [inert] *");
  }

  function mayDoNothing(element) {
    const chosen = `[aria-current], [aria-selected=true], [aria-pressed=true], [aria-checked=true],
      .active, .selected, .current, [type=reset]`;
    const isHere = element.href === location.href && !attribute(element, "href").endsWith("#");
    return element.matches(chosen) || isHere || ACTS_ELSEWHERE.test(element.computedName ?? "");
  }

  // Each has a key that tells it from the others, such as: button "Delete" (2).
  function controls() {
    const seen = new Map();
    return [...everything()]
      .filter((element) => element.matches(CONTROLS) && isShown(element))
      .slice(0, CONTROLS_MAX)
      .map((element) => {
        const name = short(element.computedName || (element.matches("[onclick]") ? element.innerText ?? "" : ""), 60);
        const role = /^(generic|none|)$/.test(element.computedRole ?? "") ? element.localName : element.computedRole;
        const label = name ? `${role} "${name}"` : describe(element);
        seen.set(label, (seen.get(label) ?? 0) + 1);
        return { element, name, label, key: seen.get(label) > 1 ? `${label} (${seen.get(label)})` : label };
      });
  }

  // A name with a count in it is still the same control.
  function find(key) {
    const all = controls().filter(({ element }) => !isOffLimits(element));
    const plain = (text) => text.replace(/\d+(?=.*")/g, "");
    return all.find((each) => each.key === key) ?? all.find((each) => plain(each.key) === plain(key));
  }

  function isOnTop(element, x, y) {
    const top = element.getRootNode().elementFromPoint(x, y);
    return holds(element, top) || [...(element.labels ?? [])].some((label) => holds(label, top));
  }

  function centreOf(element) {
    const box = element.getClientRects()[0] ?? element.getBoundingClientRect();
    const middle = (start, end, most) => (Math.max(start, 0) + Math.min(end, most)) / 2;
    return [middle(box.left, box.right, innerWidth), middle(box.top, box.bottom, innerHeight)];
  }

  function isReachable(element) {
    const modal = [...document.querySelectorAll(":modal, [aria-modal=true]")].findLast(isShown);
    const { top, bottom } = element.getBoundingClientRect();
    const isInView = top >= 0 && bottom <= innerHeight;
    return modal ? holds(modal, element) : !isInView || clipperOf(element) || isOnTop(element, ...centreOf(element));
  }

  function clipperOf(element) {
    for (let outer = element; outer && outer !== document.body; outer = parentOf(outer)) {
      const style = getComputedStyle(outer);
      if (style.overflow !== "visible" && !/^(inline|contents)$/.test(style.display)) return outer;
      if (/^(absolute|fixed)$/.test(style.position)) break;
    }
    return null;
  }

  function textBox(node) {
    const range = document.createRange();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  }

  function* overflows(shown) {
    const root = document.scrollingElement;
    const hides = (element) => element && /^(hidden|clip)$/.test(getComputedStyle(element).overflowX);
    if (!root || root.scrollWidth <= root.clientWidth + 1 || hides(root) || hides(document.body)) return;
    const isOut = (box) => box.right + scrollX > root.clientWidth + 1 || box.left + scrollX < -1;
    const culprit = shown.find((element) =>
      [element.getBoundingClientRect(), ...(clipperOf(element) ? [] : textsOf(element).map(textBox))].some(isOut) &&
      !clipperOf(parentOf(element)));
    yield [
      describe(culprit ?? root),
      `The page is ${root.scrollWidth} pixels wide, in a viewport of ${root.clientWidth}`,
    ];
  }

  // Text that an ellipsis ends is cut by design, and so is text that is out of sight altogether.
  function* clippings(shown) {
    for (const element of shown) {
      const clipper = textsOf(element).length && !element.matches("option, textarea") && clipperOf(element);
      if (!clipper || !isShown(clipper) || clipper.getAnimations({ subtree: true }).length) continue;
      const styles = [getComputedStyle(clipper), getComputedStyle(element)];
      if (styles.some((style) => style.textOverflow !== "clip" || style.webkitLineClamp !== "none")) continue;
      const box = clipper.getBoundingClientRect();
      const slack = parseFloat(styles[1].fontSize) / 2;
      const hides = (side) => /hidden|clip/.test(styles[0][side]);
      const isCut = (text) =>
        text.left < box.right && text.right > box.left && text.top < box.bottom && text.bottom > box.top &&
        ((hides("overflowX") && (text.right > box.right + slack || text.left < box.left - slack)) ||
          (hides("overflowY") && (text.bottom > box.bottom + slack || text.top < box.top - slack)));
      const cut = textsOf(element).find((node) => isCut(textBox(node)));
      if (cut) yield [describe(clipper), "Its box hides a part of its text, with no ellipsis and no way to scroll"];
    }
  }

  function* unnamed(all) {
    for (const { element, name } of all) {
      if (!name && !element.closest("[aria-hidden=true], [inert]") && isReachable(element) && element.computedRole) {
        yield [describe(element), `A screen reader can only call it "${element.computedRole}"`];
      }
    }
  }

  function isLoadingSign(element) {
    if (element.matches("[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])")) {
      return true;
    }
    const isNamed = LOADING_NAME.test(`${attribute(element, "id")} ${attribute(element, "class")}`);
    return (
      (isNamed && (element.getAnimations({ subtree: true }).length || element.matches("img"))) ||
      textsOf(element).some((node) => LOADING_TEXT.test(node.data.trim()))
    );
  }

  // All that a press may change with no event and no mutation.
  function state() {
    const tried = (read) => {
      try {
        return read();
      } catch {
        return null; // a tainted canvas, or storage that is forbidden
      }
    };
    return JSON.stringify([
      location.href.replace(/#$/, ""),
      document.body?.innerText,
      document.getAnimations().filter((each) => !(each instanceof CSSTransition)).length,
      tried(() => [document.cookie, { ...localStorage }, { ...sessionStorage }]),
      [...everything()].map((element) =>
        element.localName === "canvas" ? tried(() => element.toDataURL()) : [element.value, element.checked].join()),
    ]);
  }

  function finishTransitions() {
    for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
  }

  function setValue(element, value) {
    element.value = value;
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }

  return {
    async settle() {
      const end = performance.now() + RESTLESS_MS;
      let before;
      do {
        before = changes;
        await Promise.all([frame(), pause(QUIET_MS)]);
      } while (before !== changes && performance.now() < end);
      finishTransitions();
      return true;
    },

    loadingSign() {
      const sign = [...everything()].find((element) => isLoadingSign(element) && isShown(element));
      return sign ? describe(sign) : null;
    },

    look() {
      if (!("computedName" in Element.prototype)) throw new Error("it gives no accessible names");
      const all = controls();
      const shown = [...everything()].filter(isShown);
      const flaws = Object.entries({
        overflow: overflows(shown),
        "clipped-text": clippings(shown),
        "unnamed-control": unnamed(all),
      }).flatMap(([oracle, found]) =>
        [...new Map(found)].slice(0, FLAWS_MAX).map(([place, detail]) => ({ oracle, place, detail })));
      const usable = all.filter(({ element }) => !isOffLimits(element) && isReachable(element));
      return {
        origin: location.origin,
        path: (location.pathname + (/^#[!/]/.test(location.hash) ? location.hash : "")).replace(/\d+/g, "N"),
        is_responsive: Boolean(document.querySelector("meta[name=viewport]")),
        flaws,
        controls: usable.map(({ element, key, label }) => ({
          key,
          label,
          kind: kindOf(element),
          type: element.type,
          needs_enter: element.matches("input") && ![...(element.form?.elements ?? [])].some(isSubmit),
          is_empty: !(element.value ?? element.textContent),
          options: [...(element.options ?? [])].filter((each) => !each.disabled).map((each) => each.label),
        })),
      };
    },

    // Where to press. What leaving a field does to the page is not the press's doing.
    async aim(key) {
      const { element, label } = find(key) ?? {};
      if (!element) return null;
      if (!element.matches("[role=option]")) focused()?.blur();
      element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
      await frame();
      const [x, y] = centreOf(element);
      const must_act = kindOf(element) !== "toggle" && !mayDoNothing(element);
      return isOnTop(element, x, y) ? { x, y, label, must_act } : null;
    },

    mark() {
      observer.takeRecords();
      mark = { changes, state: state(), pressed: [...document.querySelectorAll(":hover")] };
      return true;
    },

    isUnchanged() {
      if (!mark) return false;
      const isOwn = (element) =>
        holds(element, mark.pressed.at(-1)) ||
        mark.pressed.some((each) => each.matches(CONTROLS) && holds(each, element));
      return mark.changes === changes && mark.state === state() && (!focused() || isOwn(focused()));
    },

    // Whether the text is still to be typed. Null if there is no such field.
    prepare(key, text) {
      const element = find(key)?.element;
      if (!element) return null;
      element.focus();
      if (element.matches("select")) {
        const option = [...element.options].find((each) => each.label === text);
        if (!option) return null;
        setValue(element, option.value);
      } else if (element.matches("input") && /^(date|time|month|week|datetime-local|range|color)$/.test(element.type)) {
        setValue(element, text);
      } else {
        document.execCommand("selectAll");
        return true;
      }
      return false;
    },

    // The control that has the focus. A caret or an outline shows that for sure.
    async focus() {
      await frame();
      finishTransitions();
      const element = focused();
      if (!element) return null;
      const style = getComputedStyle(element);
      const hasOutline =
        style.outlineStyle !== "none" && parseFloat(style.outlineWidth) > 0 && !/, 0\)$/.test(style.outlineColor);
      const isMarked = hasOutline || (kindOf(element) === "text" && element.matches(":read-write"));
      return {
        place: describe(element),
        index: [...everything()].indexOf(element),
        is_plain: element.matches("iframe") || (isMarked && isShown(element) && isOnTop(element, ...centreOf(element))),
      };
    },

    blur() {
      focused()?.blur();
      finishTransitions();
      return true;
    },

    // Hides each element that shows one of the texts, and shows those of the last call again.
    hide(texts) {
      for (const cover of covers) cover.cancel();
      const tells = (text) => texts.some((each) => String(text ?? "").includes(each));
      covers = [...everything()]
        .filter((element) => tells(element.value) || tells(element.placeholder) ||
          (tells(element.textContent) && (tells(textsOf(element).map((node) => node.data).join("")) ||
            ![...element.children].some((child) => tells(child.textContent)))))
        .map((element) => element.animate({ opacity: [0, 0] }, { fill: "both" }));
      return true;
    },
  };
})();
