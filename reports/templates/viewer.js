
// The viewer: image, truth and any rows side by side.
const album = JSON.parse(document.getElementById("album").textContent);
const SCENES_A_PAGE = 3, ROWS_AT_FIRST = 3, MOST_ACROSS = 7;

function tile(scene, kind, title, layer, score) {
  const picture = (place, alt) => make("img", { src: album.pictures[place], alt });
  const frame = make("div", { className: "tile" });
  frame.style.aspectRatio = scene.size.join(" / ");
  if (layer === undefined) frame.append(picture(scene.image, scene.name));
  else if (layer === null) frame.append(make("p", {}, "not stored"));
  else frame.append(picture(scene.image, ""), picture(layer, `${scene.name}: ${title}`));
  if (score) frame.append(make("data", {}, score));
  return make("figure", { className: kind }, frame, make("figcaption", {}, title));
}

function startViewer(viewer) {
  const gallery = album.galleries[viewer.dataset.gallery], picked = new Set();
  const [order, first, second, opacity, previous, next] = ["order", "first", "second", "opacity", "previous", "next"].map(
    (name) => viewer.querySelector(`[name=${name}]`),
  );
  const shown = gallery.rows.map(({ name }, row) => {
    const box = make("input", { type: "checkbox", checked: gallery.leading.slice(0, ROWS_AT_FIRST).includes(row) });
    viewer.querySelector(".chips").append(make("label", {}, box, name));
    for (const select of [first, second]) select.append(make("option", {}, name));
    return box;
  });
  [first.selectedIndex, second.selectedIndex] = [gallery.leading[0], gallery.leading[1] ?? 0];
  const shownRows = () => [...shown.keys()].filter((row) => shown[row].checked);
  let page = 0;

  // Each entry is a scene, and what put it there.
  function entries() {
    const total = gallery.total.toLocaleString("en");
    if (order.value === "split") return gallery.scenes.map((scene) => [scene, ""]);
    const pair = [first.selectedIndex, second.selectedIndex].sort((a, b) => a - b).join("-");
    const found = order.value === "worst" ? gallery.worst[first.selectedIndex] : gallery.disputed[pair] ?? [];
    return found.map(([index, place, value]) => [
      gallery.scenes[index],
      `no. ${place.toLocaleString("en")} of ${total}` + (order.value === "worst" ? " from the worst" : ` · they disagree on ${value}%`),
    ]);
  }

  function showCommand() {
    const flags = [...shownRows().map((row) => gallery.rows[row].flag), ...[...picked].map((scene) => scene.flag)];
    viewer.querySelector(".picked").hidden = !picked.size || !viewer.dataset.command;
    viewer.querySelector(".picked code").textContent = [viewer.dataset.command, ...flags, "--format pdf"].join(" ");
  }

  function sceneView([scene, reason]) {
    const tiles = [tile(scene, "given", "Image"), tile(scene, "given", "Truth", scene.truth)];
    for (const row of shownRows()) {
      const score = scene.scores[row] && `${scene.scores[row]} ${gallery.metric}`;
      tiles.push(tile(scene, "prediction", gallery.rows[row].name, scene.predictions[row], score));
      tiles.push(...scene.features[row].map(([name, layer]) => tile(scene, "heat-map", name, layer)));
    }
    const box = make("input", { type: "checkbox", checked: picked.has(scene), ariaLabel: `Pick ${scene.name} for a figure` });
    box.addEventListener("change", () => {
      picked[box.checked ? "add" : "delete"](scene);
      showCommand();
    });
    const heading = make("header", {}, make("h5", {}, scene.name), make("span", {}, reason), make("label", {}, box, "Pick for a figure"));
    const view = make("div", { className: "scene" }, heading, ...tiles);
    view.style.setProperty("--across", Math.max(4, Math.ceil(tiles.length / Math.ceil(tiles.length / MOST_ACROSS))));
    return view;
  }

  function show() {
    const found = entries(), last = Math.max(0, Math.ceil(found.length / SCENES_A_PAGE) - 1);
    page = Math.max(0, Math.min(page, last));
    const start = page * SCENES_A_PAGE, part = found.slice(start, start + SCENES_A_PAGE);
    first.parentElement.hidden = order.value === "split";
    second.parentElement.hidden = order.value !== "disputed";
    viewer.querySelector(".scenes").replaceChildren(...part.map(sceneView));
    const same = order.value === "disputed" && first.selectedIndex === second.selectedIndex;
    viewer.querySelector("[role=status]").textContent = part.length
      ? `${start + 1} to ${start + part.length} of ${found.length}`
      : same ? "Choose two different rows." : "This order is not stored for that choice.";
    previous.ariaDisabled = page === 0; // A disabled button would drop the keyboard's focus.
    next.ariaDisabled = page === last;
    showCommand();
  }

  viewer.querySelector(".chips").addEventListener("change", show);
  for (const select of [order, first, second]) {
    select.addEventListener("change", () => {
      if (order.value !== "split") shown[first.selectedIndex].checked = true;
      if (order.value === "disputed") shown[second.selectedIndex].checked = true;
      page = 0;
      show();
    });
  }
  opacity.addEventListener("input", () => viewer.style.setProperty("--overlay", opacity.value / 100));
  previous.addEventListener("click", () => (page--, show()));
  next.addEventListener("click", () => (page++, show()));
  show();
}

all(".viewer").forEach(startViewer);
