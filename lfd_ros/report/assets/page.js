"use strict";

const CONFIG = { responsive: true, displaylogo: false, showSendToCloud: false, scrollZoom: false, typesetMath: false };

const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

// The pose at `time`, between the two stored around it. A flight that is over stays where it ended.
function poseAt({ times, poses }, time) {
  const next = times.findIndex((stored) => stored > time);
  if (next <= 0) return poses.at(next);
  const share = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return poses[next - 1].map((value, index) => value + share * (poses[next][index] - value));
}

// The outline in the world frame, or just the position if the pose has no quaternion.
function placed(outline, pose) {
  if (!pose) return [];
  if (pose.length === 3) return [pose];
  const turn = pose.slice(3);
  const scale = 2 / Math.hypot(...turn) ** 2;
  return outline.map((point) => {
    const once = cross(turn, point);
    const twice = cross(turn, once);
    return point.map((value, axis) => pose[axis] + value + scale * (turn[3] * once[axis] + twice[axis]));
  });
}

function animate(plot, player, { duration, outline, vehicles }) {
  const [button, slider, clock] = player.children;
  const traces = vehicles.map((_, index) => vehicles.length + index);
  let frame = null;
  let dragging = false;

  function show() {
    const shapes = vehicles.map((vehicle) => placed(outline, poseAt(vehicle, slider.valueAsNumber)));
    const [x, y, z] = [0, 1, 2].map((axis) => shapes.map((shape) => shape.map((point) => point[axis])));
    clock.value = `${slider.valueAsNumber.toFixed(2)} s`;
    // Redrawing would throw the camera back to where the drag began.
    if (!dragging) Plotly.restyle(plot, { x, y, z }, traces);
  }

  function play(before) {
    frame = requestAnimationFrame(() => {
      const now = performance.now();
      slider.value = (slider.valueAsNumber + (now - before) / 1000) % duration;
      show();
      play(now);
    });
  }

  button.onclick = () => {
    if (frame === null) {
      play(performance.now());
    } else {
      cancelAnimationFrame(frame);
      frame = null;
    }
    button.textContent = frame === null ? "Play" : "Pause";
  };
  slider.oninput = show;
  plot.addEventListener("pointerdown", () => (dragging = true), true);
  addEventListener("pointerup", () => (dragging = false), true);
  show();
}

for (const figure of document.querySelectorAll("figure")) {
  const [source, plot, player] = figure.children;
  const { data, layout, motion } = JSON.parse(source.textContent);
  Plotly.newPlot(plot, data, layout, CONFIG).then(() => motion && animate(plot, player, motion));
}
