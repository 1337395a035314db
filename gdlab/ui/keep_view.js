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

  // The address to show in place of `url`: the charts or the table, whichever was shown last.
  let open = {};
  function prepared(url) {
    const [, start, id, query] = String(url).match(/^(.*#\/experiments\/(\d+))(?:\/runs)?\/?(?:\?(.*))?$/) ?? [];
    if (id !== open.id) open = { id, isOurs: id && install(id) };
    if (!open.isOurs) return url;
    const parameters = new URLSearchParams(query);
    if (parameters.has("compareRunsMode")) {
      sessionStorage["gdlab.mode"] = parameters.get("compareRunsMode");
      return url;
    }
    parameters.set("compareRunsMode", sessionStorage["gdlab.mode"] ?? "CHART");
    return `${start}/runs?${parameters}`;
  }

  for (const name of ["pushState", "replaceState"]) {
    const navigate = history[name].bind(history);
    history[name] = (state, title, url) => {
      const shown = url && prepared(url);
      navigate(state, title, shown);
      // MLflow's router reads the address again only on this event.
      if (shown !== url) setTimeout(() => dispatchEvent(new PopStateEvent("popstate", { state })));
    };
  }
  const revisit = () => history.replaceState(history.state, "", location.href);
  addEventListener("popstate", revisit);
  revisit();
})();
