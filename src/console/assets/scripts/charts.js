const HEIGHT = 196;
const DAY_SECONDS = 86_400;
const plots = new Map();

const token = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

function timeFormat(timeZone, parts) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone, ...parts });
  return (seconds) => format.format(seconds * 1000);
}

function seriesOf({ label, tone, shape }) {
  const colour = () => token(`plot-${tone}`);
  return {
    label,
    stroke: colour,
    width: shape === "faint" ? 0.5 : 1.5,
    fill: shape === "area" ? () => `${colour()}22` : undefined,
    points: { show: (plot) => shape === "line" && plot.data[0].length < 40, size: 4, fill: colour },
    value: (_plot, value) => value?.toLocaleString("en", { maximumFractionDigits: 6 }) ?? "",
  };
}

function draw(figure, { zone, series, counts }, data) {
  const day = { day: "numeric", month: "short" };
  const clock = { hour: "2-digit", minute: "2-digit" };
  const moment = timeFormat(zone, { ...day, ...clock, second: "2-digit", timeZoneName: "short" });
  const tickParts = (step) => (step >= DAY_SECONDS ? day : step >= 60 ? clock : { ...clock, second: "2-digit" });
  const axis = { stroke: () => token("muted"), font: `11px ${token("sans")}`, ticks: { show: false } };
  const options = {
    width: figure.clientWidth,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), zone),
    cursor: { y: false, drag: { x: false } },
    legend: { markers: { width: 0, fill: (plot, index) => plot.series[index].stroke?.() } },
    scales: counts ? { y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.1)] } } : {},
    series: [{ label: " ", value: (_plot, seconds) => (seconds ? moment(seconds) : "") }, ...series.map(seriesOf)],
    axes: [
      {
        ...axis,
        size: 28,
        space: 70,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, step) => ticks.map(timeFormat(zone, tickParts(step))),
      },
      {
        ...axis,
        size: 46,
        grid: { stroke: () => token("line"), width: 1 },
        values: (_plot, ticks) => ticks.map(compact.format),
      },
    ],
  };
  figure.replaceChildren();
  return new uPlot(options, data, figure);
}

const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) plots.get(target)?.setSize({ width: target.clientWidth, height: HEIGHT });
});

function drawAll() {
  for (const figure of document.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(figure.dataset.chart);
    const data = [chart.times, ...chart.series.map((series) => series.values)];
    if (plots.get(figure)?.series.length === data.length) plots.get(figure).setData(data);
    else plots.set(figure, draw(figure, chart, data));
    sizes.observe(figure);
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
document.addEventListener("htmx:after:swap", drawAll);
drawAll();
