// The timeline that zooms and pans. Its times are nanoseconds.
for (const canvas of document.querySelectorAll("canvas.zoom")) {
  const run = JSON.parse(canvas.dataset.run);
  const [LEFT, WIDTH, HEIGHT, FEWEST_ROWS, MOST_ARROWS] = [124, 836, canvas.height - 24, 4, 3000];
  const control = (name) => document.getElementById(name);
  const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
  const colours = run.styles.map(colour);
  const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
  const view = { from: run.from, until: run.until, first: 0, rows: Math.min(run.ranks, 16) };
  const x = (time) => LEFT + (WIDTH * (time - view.from)) / (view.until - view.from);
  const y = (rank) => (HEIGHT * (rank - view.first)) / view.rows;
  const timeAt = (left) => view.from + ((left - LEFT) / WIDTH) * (view.until - view.from);
  const shows = (rank) => rank >= view.first && rank < view.first + view.rows;
  const inView = (start, length) => start <= view.until && start + length >= view.from;
  const isShown = ([from, to, start, length]) => (shows(from) || shows(to)) && inView(start, length);
  const arrow = ([from, to, start, length]) => [x(start), y(from + 0.5), x(start + length), y(to + 0.5)];

  const duration = (time, step = time / 1000) => {
    const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([unit]) => time >= unit) ?? [1, "ns"];
    return +(time / unit).toFixed(clamp(Math.ceil(Math.log10(unit / step)), 0, 9) || 0) + " " + name;
  };

  const ratio = (window.devicePixelRatio || 1) * 1.5;
  [canvas.width, canvas.height] = [canvas.width * ratio, canvas.height * ratio];
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "12px system-ui, sans-serif";

  function drawMessages(messages) {
    pen.beginPath();
    for (const [x1, y1, x2, y2] of messages.map(arrow)) {
      const angle = Math.atan2(y2 - y1, x2 - x1);
      pen.moveTo(x1, y1), pen.lineTo(x2, y2);
      for (const side of [-0.4, 0.4]) pen.moveTo(x2, y2), pen.lineTo(x2 - 6 * Math.cos(angle + side), y2 - 6 * Math.sin(angle + side));
    }
    pen.strokeStyle = `rgba(27, 36, 48, ${clamp(60 / messages.length, 0.2, 0.8)})`;
    pen.stroke();
  }

  function drawAxes() {
    pen.fillStyle = colour("faint");
    pen.textAlign = "right";
    const every = Math.ceil(view.rows / 16);
    for (let rank = view.first; shows(rank); rank += every) pen.fillText("rank " + rank, LEFT - 8, Math.max(10, y(rank + 0.5) + 4));
    pen.textAlign = "center";
    const least = (view.until - view.from) / 7;
    const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
    for (let tick = Math.ceil(view.from / step) * step; tick <= view.until; tick += step) {
      pen.fillRect(x(tick), HEIGHT, 1, 5);
      pen.fillText(duration(tick, step), Math.min(x(tick), 950), HEIGHT + 18);
    }
  }

  function draw() {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.save();
    pen.beginPath(), pen.rect(LEFT, 0, WIDTH, HEIGHT), pen.clip();
    const height = HEIGHT / view.rows - (view.rows > 64 ? 0 : 2);
    for (const [rank, activity, start, length] of run.stretches) {
      if (!shows(rank) || !inView(start, length)) continue;
      const left = Math.max(x(start), LEFT);
      pen.fillStyle = colours[activity];
      pen.fillRect(left, y(rank), Math.min(x(start + length), LEFT + WIDTH) - left, height);
    }
    const messages = run.messages.filter(isShown);
    const hasArrows = control("arrows").checked && messages.length <= MOST_ARROWS;
    if (hasArrows) drawMessages(messages);
    pen.restore();
    drawAxes();
    const step = (view.until - view.from) / 100;
    control("view").textContent = `${duration(view.from, step)} to ${duration(view.until, step)}, ` +
      `with ${messages.length} message${messages.length == 1 ? "" : "s"}` + (messages.length > MOST_ARROWS ? ": zoom in to see them" : "");
    control("first").value = view.first;
    control("frame").setAttribute("x", LEFT + (WIDTH * view.from) / run.total);
    control("frame").setAttribute("width", Math.max(2, (WIDTH * (view.until - view.from)) / run.total));
    Object.assign(canvas.dataset, view, { messages: messages.length });
  }

  function show(from, length, first = view.first, rows = view.rows) {
    length = clamp(length, 10, run.until - run.from);
    view.from = clamp(from, run.from, run.until - length);
    view.until = view.from + length;
    view.rows = Math.min(run.ranks, clamp(rows, FEWEST_ROWS, 1024));
    view.first = clamp(Math.round(first) || 0, 0, run.ranks - view.rows);
    draw();
  }

  const span = () => view.until - view.from;
  const zoom = (factor, centre = view.from + span() / 2) => show(centre - (centre - view.from) * factor, span() * factor);
  const point = (event, element = canvas) => {
    const box = element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top].map((offset) => (offset * 980) / box.width);
  };

  function describe(left, top) {
    const distance = (message) => {
      const [x1, y1, x2, y2] = arrow(message);
      const along = clamp(((left - x1) * (x2 - x1) + (top - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2) || 0, 0, 1);
      return Math.hypot(x1 + along * (x2 - x1) - left, y1 + along * (y2 - y1) - top);
    };
    const near = control("arrows").checked && canvas.dataset.messages <= MOST_ARROWS;
    const message = near && run.messages.find((message) => isShown(message) && distance(message) < 3);
    if (message) {
      const [from, to, , length, bytes, call] = message;
      return `${bytes.toLocaleString("en")} bytes from rank ${from} to rank ${to} in ${duration(length)}, sent by ${run.calls[call]}`;
    }
    const [row, time] = [view.first + Math.floor((top / HEIGHT) * view.rows), timeAt(left)];
    const stretch = run.stretches.find(([rank, , start, length]) => rank == row && start <= time && time < start + length);
    if (!stretch || left < LEFT) return "";
    const [rank, activity, , length, call] = stretch;
    return `Rank ${rank}: ${run.activities[activity]} for ${duration(length)}, ${activity ? "in" : "after"} ${run.calls[call]}`;
  }

  let grip = null;
  canvas.addEventListener("pointerdown", (event) => (grip = [...point(event), view.from, view.first]));
  addEventListener("pointerup", () => (grip = null));
  canvas.addEventListener("pointermove", (event) => {
    const [left, top] = point(event);
    if (grip) show(grip[2] - ((left - grip[0]) / WIDTH) * span(), span(), grip[3] - ((top - grip[1]) / HEIGHT) * view.rows);
    else control("pointed").textContent = describe(left, top);
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(1.25 ** Math.sign(event.deltaY), timeAt(point(event)[0]));
  });
  const overview = document.querySelector(".timeline");
  overview.addEventListener("click", (event) => show(((point(event, overview)[0] - LEFT) / WIDTH) * run.total - span() / 2, span()));
  const actions = {
    closer: () => zoom(0.5),
    further: () => zoom(2),
    whole: () => show(run.from, Infinity),
    more: () => show(view.from, span(), view.first, view.rows * 4),
    fewer: () => show(view.from, span(), view.first, Math.round(view.rows / 4)),
  };
  for (const name in actions) control(name)?.addEventListener("click", actions[name]);
  control("first").addEventListener("change", (event) => show(view.from, span(), +event.target.value));
  control("arrows").addEventListener("change", draw);

  // It opens where the messages are, close enough to tell them apart.
  view.first = clamp(run.focus - (view.rows >> 1), 0, run.ranks - view.rows);
  const sent = run.messages.filter(isShown).map((message) => message[2]).sort((a, b) => a - b);
  const [middle, wanted] = [sent.length >> 1, 12 * view.rows];
  const length = sent.length > wanted ? sent[middle + (wanted >> 1)] - sent[middle - (wanted >> 1)] : Infinity;
  const opening = Math.max(length * 1.1, 1.5 * Math.max(...run.messages.slice(-999).map((message) => message[3])));
  show(opening < Infinity ? sent[middle - (wanted >> 1)] - opening / 20 : run.from, opening);
}
