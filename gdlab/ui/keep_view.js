// Runs before MLflow's own code. MLflow keeps an experiment's view in the browser's local storage, where
// it survives a reload and Back, and only a script of the same address can put one there.
(() => {
  const read = (key) => JSON.parse(localStorage.getItem(key) ?? "{}");
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";

  // Returns whether the experiment is gdlab's. What the user has changed in the view stays.
  function install(id) {
    const request = new XMLHttpRequest();
    request.open("GET", `gdlab/views/${id}`, false); // MLflow must not start on the page before the answer.
    request.send();
    const offered = request.status === 200 ? JSON.parse(request.responseText) : {};
    const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
    const earlier = read(`gdlab.view.${id}`);
    // Another store may have been served at this address, and has the same ids.
    const known = same(earlier.owner, offered.owner);
    const state = known ? read(key) : {};
    for (const [name, value] of Object.entries(offered.state ?? {})) {
      if (!known || !(name in state) || !same(value, earlier.state[name])) state[name] = value;
    }
    localStorage[key] = JSON.stringify(state);
    localStorage[`gdlab.view.${id}`] = JSON.stringify(offered);
    if (!known && offered.state) {
      localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
      localStorage["mlflow.assistant.panelOpen_v1"] = "false";
    }
    return Boolean(offered.state);
  }

  const queryOf = (url) => new URLSearchParams(String(url).split("#")[1]?.split("?")[1]);
  const isFromMenu = (url) => queryOf(url).has("viewStateShareKey");

  // MLflow takes an address with a part of a search for the whole, and saves its defaults for the rest.
  function protect(parameters) {
    if (parameters.has("orderByKey") || parameters.has("viewStateShareKey")) return;
    parameters.delete("startTime"); // The sidebar's links carry it from page to page.
    // A link such as "Created by" shows its own search, which is not to be saved.
    if (parameters.has("searchFilter") || parameters.has("lifecycleFilter")) parameters.set("isPreview", "true");
  }

  // The address to show in place of `url`: the view, as charts or as a table, whichever was shown last.
  let open = {};
  function prepared(url) {
    const [, start, id, query] = String(url).match(/^(.*#\/experiments\/(\d+))(?:\/runs)?\/?(?:\?(.*))?$/) ?? [];
    if (id !== open.id) open = { id, isOurs: id && install(id) };
    if (!open.isOurs) return url;
    const parameters = new URLSearchParams(query);
    const asked = String(parameters);
    protect(parameters);
    sessionStorage["gdlab.mode"] = parameters.get("compareRunsMode") ?? sessionStorage["gdlab.mode"] ?? "CHART";
    parameters.set("compareRunsMode", sessionStorage["gdlab.mode"]);
    return String(parameters) === asked ? url : `${start}/runs?${parameters}`;
  }

  let address = location.href;
  for (const name of ["pushState", "replaceState"]) {
    const navigate = history[name].bind(history);
    history[name] = (state, title, url) => {
      const shown = url && prepared(url);
      navigate(state, title, shown);
      address = location.href;
      // MLflow's router reads the address again only on this event.
      if (shown !== url) setTimeout(() => dispatchEvent(new PopStateEvent("popstate", { state })));
    };
  }

  // A link is corrected before MLflow sees it, since MLflow saves at once.
  function follow(event) {
    const link = event.target.closest?.("a[href^='#'], a[href^='/#']");
    if (!link || link.target === "_blank" || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (isFromMenu(link.href) || prepared(link.href) === link.href) return;
    event.preventDefault();
    if (isFromMenu(address)) location.assign(link.href);
    else history.pushState(history.state, "", link.href);
  }

  // An address that was entered has no state, and may be another store's. Nor does MLflow leave a view
  // from the menu when the address does. Both need a new page.
  function revisit(event) {
    const leavesMenuView = isFromMenu(address) && !isFromMenu(location.href);
    if (event?.isTrusted && (!event.state || leavesMenuView)) {
      event.stopImmediatePropagation();
      location.reload();
    } else history.replaceState(history.state, "", location.href);
  }

  addEventListener("click", follow, true);
  addEventListener("popstate", revisit);
  revisit();
})();
