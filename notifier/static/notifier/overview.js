// Draws the overview's charts with Chart.js, which the admin's theme ships.
const [BLUE, RED, GREY, GREEN, AMBER, VIOLET] = ["#3b82f6", "#dc2626", "#9ca3af", "#16a34a", "#d97706", "#8b5cf6"];
// These two read well on both the light and the dark theme.
const [AXIS, GRID] = ["#858d9b", "#858d9b26"];
const PERCENT = { style: "percent", maximumFractionDigits: 2 };

function draw(series, id, datasets, { format = {}, ...yAxis } = {}) {
  const canvas = document.querySelector(`#${id} canvas`);
  if (!canvas) return;
  const isStacked = datasets.filter((dataset) => dataset.type === "bar").length > 1;
  const axis = { stacked: isStacked, border: { display: false } };
  const number = new Intl.NumberFormat("en", format);
  const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 3, ...format });
  new Chart(canvas, {
    data: { labels: series.days, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      onClick: (_, [day]) => day && location.assign(series.urls[day.index]),
      onHover: (_, days) => (canvas.style.cursor = days.length ? "pointer" : ""),
      plugins: {
        legend: { display: isStacked, align: "end", labels: { color: AXIS, boxWidth: 10, boxHeight: 10 } },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: { label: (item) => `${item.dataset.label}: ${number.format(item.raw)}` },
        },
      },
      scales: {
        x: { ...axis, offset: true, grid: { display: false }, ticks: { color: AXIS, maxRotation: 0, autoSkipPadding: 24 } },
        y: {
          ...axis,
          ...yAxis,
          grid: { color: GRID },
          ticks: { color: AXIS, maxTicksLimit: 5, callback: brief.format, ...yAxis.ticks },
        },
      },
    },
  });
}

function bars(label, data, backgroundColor) {
  return { type: "bar", label, data, backgroundColor, maxBarThickness: 48, categoryPercentage: 0.9 };
}

function line(label, data, color, more) {
  // A day between two gaps has no line, and so needs a point.
  const pointRadius = data.map((_, day) => ((data[day - 1] ?? data[day + 1] ?? null) === null ? 3 : 0));
  return { type: "line", label, data, borderColor: color, backgroundColor: color, borderWidth: 2, pointRadius, clip: 4, ...more };
}

function drawAll(series) {
  const whole = { ticks: { precision: 0 } };
  const marked = series.complaint_rate.map((rate) => (rate > series.limit ? RED : GREY));
  const limit = line("Limit", series.days.map(() => series.limit), RED, { borderWidth: 1, borderDash: [4, 4] });
  draw(series, "volume", [bars("Sent", series.sent, BLUE), bars("Failed", series.failed, RED), bars("Skipped", series.skipped, GREY)], whole);
  draw(series, "delivery", [line("Delivered", series.delivery_rate, GREEN)], { format: PERCENT, suggestedMin: 0.9, max: 1 });
  draw(series, "cost", [bars("Cost", series.cost, VIOLET)], { format: { maximumFractionDigits: 4 } });
  draw(series, "opt-outs", [bars("Opt-outs", series.opt_outs, AMBER)], whole);
  draw(series, "complaints", [limit, bars("Complaints", series.complaint_rate, marked)], { format: PERCENT, suggestedMax: 0.004 });
}

const embedded = document.getElementById("series");
if (embedded) {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  drawAll(JSON.parse(embedded.textContent));
}
