# An Xbox gamepad, over USB or Bluetooth. docs/teleop.md lists every key.
layout: controller
sticks:
  forward: {axis: 3}  # right stick
  left: {axis: 2}
  up: {axis: 1}       # left stick
  turn: {axis: 0}
buttons:
  record: {button: 0, label: A}
  discard: {button: 1, label: B}
  learn: {button: 2, label: X}
  hand_over: {button: 3, label: Y}
  mode: {button: 10, label: RB}
dead_zone: 0.15
expo: 0.3
