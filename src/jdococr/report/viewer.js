// The page viewer. Every text goes in as a text node.
function marked(parts) {
  const changed = (tag, text) => text ? [element(tag, {textContent: text})] : [];
  return parts.flatMap(part => typeof part === "string" ? [part] : [...changed("del", part[0]), ...changed("ins", part[1])]);
}

async function start(viewer) {
  const one = selector => viewer.querySelector(selector), folder = viewer.dataset.folder;
  const {runs, baseline, ids, cers, perFile} = await load(`${folder}index.js`);
  const ticks = runs.map((_, run) => element("input", {type: "checkbox", checked: run === baseline, onchange: show}));
  one(".beside").append("Beside it:", ...runs.map((name, run) => element("label", {}, [ticks[run], ` ${name}`])));
  one(".run").append(...runs.map((name, run) => new Option(name, run)));
  one(".run").value = baseline === 0 && runs.length > 1 ? 1 : 0;

  function sort() {
    const own = cers[one(".run").value], order = one(".order").value;
    const change = page => own[page] - cers[baseline][page];
    const key = {worst: page => own[page], regressions: change, gains: page => -change(page)}[order];
    const pages = ids.map((_, page) => page).sort((a, b) => key(b) - key(a));
    one(".page").replaceChildren(element("optgroup", {label: "CER and id"}, pages.map(page => new Option(`${own[page].toFixed(1)}  ${ids[page]}`, page))));
    show();
  }

  async function show() {
    const page = +one(".page").value, focus = +one(".run").value;
    const card = (await load(`${folder}${Math.floor(page / perFile)}.js`))[page % perFile];
    if (page !== +one(".page").value) return;
    const link = one(".spread > a");
    link.hidden = !card.image;
    if (card.image) link.href = link.firstChild.src = folder + card.image;
    const panel = (title, children) => [element("h4", {textContent: title}), element("p", {}, children)];
    const shown = [focus, ...runs.keys()].filter((run, place) => place === 0 || (run !== focus && ticks[run].checked));
    const readings = shown.flatMap(run => {
      const kinds = Object.entries(card.readings[run].kinds).filter(([, count]) => count).map(([kind, count]) => `${kind} ${count}`);
      return panel([`${runs[run]}: CER ${cers[run][page].toFixed(2)}`, ...kinds].join(" · "), marked(card.readings[run].marked));
    });
    one(".panels").replaceChildren(...readings, ...panel("Reference", [card.reference]));
    one(".turned").checked = card.vertical;
    turn();
  }

  const turn = () => one(".panels").classList.toggle("vertical", one(".turned").checked);
  const step = by => () => {
    one(".page").selectedIndex = Math.max(0, Math.min(ids.length - 1, one(".page").selectedIndex + by));
    show();
  };
  Object.assign(one(".previous"), {onclick: step(-1)});
  Object.assign(one(".next"), {onclick: step(1)});
  one(".run").onchange = one(".order").onchange = sort;
  one(".page").onchange = show;
  one(".turned").onchange = turn;
  sort();
}

document.querySelectorAll(".viewer").forEach(start);
