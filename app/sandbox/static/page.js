// The page works without this file, which only smooths it.

// The second half of a double tap may land on the page that the first half loaded.
const buttons = document.querySelectorAll("button");
buttons.forEach((button) => (button.disabled = true));
setTimeout(() => buttons.forEach((button) => (button.disabled = false)), 500);

// Each email is shown whole, with no scroll bar of its own.
for (const frame of document.querySelectorAll("iframe")) {
  const fit = () => {
    const height = frame.contentDocument?.body?.offsetHeight;
    if (height) frame.style.height = `${height}px`;
  };
  frame.addEventListener("load", fit);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(frame);
}

// A scene takes some seconds, and a phone's browser hardly shows that it is waiting.
const busy = document.getElementById("busy");
addEventListener("submit", () => (busy.hidden = false));
addEventListener("pageshow", () => (busy.hidden = true));

// Edits, summaries and reminders come later. Offer them, since reloading would lose what is being typed.
const news = document.getElementById("news");
let shown;
const watching = setInterval(async () => {
  try {
    const latest = await (await fetch(news.dataset.source)).text();
    if (latest !== shown) news.innerHTML = shown = latest;
  } catch {
    clearInterval(watching); // The sandbox has stopped.
  }
}, 2000);
