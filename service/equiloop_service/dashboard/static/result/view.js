// The controls that say what is shown of a network. The address holds their values, under the
// names of the options of `equiloop draw`.

import { button, fill, h, select } from "../dom.js";

const SIDES = [["both", "causes and effects"], "causes", "effects"];
const REAGENTS = [["surprising", "if off target"], "all", "none"];
const LIMITS = ["25", "50", "100"];

/**
 * `network.focus` is the variable to start from, if the whole is too large to read.
 * `changed(isElsewhere)` is told whether other nodes, or other places, have come into view.
 */
export function viewControls({ query, remember }, network, changed) {
  const slider = h("input", {
    type: "range",
    min: 0.05,
    max: 1,
    step: 0.01,
    value: Number(query.get("threshold")) || network.threshold,
    oninput: () => update(false),
    onchange: publish,
  });
  const onchange = () => (update(true), publish());
  const choice = (name, choices, label, usual) =>
    select(choices, query.get(name) ?? usual, { onchange, "aria-label": label });
  const everything = [["", "all variables"], ...network.variables];
  const around = choice("around", everything, "Around", network.focus);
  const side = choice("side", SIDES, "Which edges");
  const limits = new Set([...LIMITS, ...(query.get("strongest")?.match(/^[1-9]\d{0,5}$/) ?? [])]);
  const strongest = choice(
    "strongest",
    [["", "all edges"], ...[...limits].map((limit) => [limit, `the strongest ${limit}`])],
    "How many edges",
    network.focus && LIMITS[0],
  );
  const reagents = choice("show_reagents", REAGENTS, "Reagents");
  const putBack = button("Put nodes back", () => (moved().clear(), onchange()));
  const level = h("b");
  const isSmall = network.variables.length <= LIMITS[0];

  // A neighbourhood has a layout of its own, and so has its own moves.
  const moves = new Map([[around.value, movedIn(query)]]);
  const moved = () =>
    moves.get(around.value) ?? moves.set(around.value, new Map()).get(around.value);

  const read = () => ({
    threshold: slider.valueAsNumber,
    around: around.value,
    side: side.value,
    strongest: (around.value && Number(strongest.value)) || Infinity,
    reagents: reagents.value,
    moved: moved(),
  });

  /** As text. What is null has its usual value. */
  const parameters = () => ({
    threshold: slider.valueAsNumber === network.threshold ? null : slider.value,
    around: around.value || (network.focus ? "" : null),
    side: around.value && side.selectedIndex ? side.value : null,
    strongest: around.value && (strongest.value || network.focus) ? strongest.value : null,
    show_reagents: reagents.selectedIndex ? reagents.value : null,
    moved: moved().size ? JSON.stringify(Object.fromEntries(moved())) : null,
  });

  function publish() {
    remember(parameters());
  }

  function update(isElsewhere) {
    side.hidden = !around.value;
    strongest.hidden = !around.value || (isSmall && !strongest.value);
    putBack.hidden = !moved().size;
    fill(level, slider.valueAsNumber.toFixed(2));
    changed(isElsewhere);
  }

  function centre(variable) {
    if (variable === around.value) return;
    around.value = variable;
    onchange();
  }

  function move(name, place, isOver) {
    moved().set(name, place);
    update(false);
    if (isOver) publish();
  }

  const element = h(
    "div.heading",
    h("label.row", "Probability at least", slider, level),
    h("div.row", h("label.row", "Around", around), side, strongest),
    network.aims.length > 0 && h("label.row", "Reagents", reagents),
  );
  return { element, putBack, read, parameters, centre, move, start: onchange };
}

/** The places of the nodes that were dragged. An address that was cut short has none. */
function movedIn(query) {
  try {
    const sound = ([, place]) => place.length === 2 && place.every(Number.isFinite);
    return new Map(Object.entries(JSON.parse(query.get("moved"))).filter(sound));
  } catch {
    return new Map();
  }
}
