// Follows browser.js on the page that `nooa-nb view` serves.

let pageState = {}, known = null, asked = 0;
const drawPage = mount(document.body, (state) => {
  [pageState, known] = [state, null];
  fetchView();
});

async function fetchView() {
  const mine = ++asked, state = pageState;
  try {
    const body = JSON.stringify({ state, known });
    const response = await fetch(`/view${location.search}`, { method: "POST", body });
    const view = response.status === 204 ? null : await response.json();
    if (view && mine === asked) {
      known = view.version;
      drawPage({ ...view, turn: state.turn ?? 0 }, view.details);
    }
  } catch {
    known = null;
    document.querySelector(".nt-notes").replaceChildren(h("", {}, "nooa-nb view has stopped. Start it again."));
  }
}

(async function follow() {
  await fetchView();
  setTimeout(follow, 700);
})();
