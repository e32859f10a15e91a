# A PlayStation gamepad, over USB or Bluetooth. docs/teleop.md lists every key.
layout: controller
sticks:
  forward: {axis: 3}  # right stick
  left: {axis: 2}
  up: {axis: 1}       # left stick
  turn: {axis: 0}
buttons:
  record: {button: 0, label: Cross}
  discard: {button: 1, label: Circle}
  learn: {button: 2, label: Square}
  hand_over: {button: 3, label: Triangle}
  mode: {button: 10, label: R1}
dead_zone: 0.1
expo: 0.3
