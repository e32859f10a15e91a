# An EdgeTX or OpenTX transmitter as a USB joystick, with channels in the order aileron, elevator, throttle, rudder.
# Put switches on channels 9 to 13, which arrive as buttons. The keyboard's buttons work too.
layout: joystick
sticks:
  left: {axis: 0}
  forward: {axis: 1, invert: true}
  up: {axis: 2, invert: true}
  turn: {axis: 3}
buttons:
  record: {button: 0, label: CH9}
  discard: {button: 1, label: CH10}
  learn: {button: 2, label: CH11}
  hand_over: {button: 3, label: CH12}
  mode: {button: 4, label: CH13}
dead_zone: 0.05
expo: 0.3
