"""Each firmware's modes and default settings, and the changes that docs/vehicle.md asks for."""

KILL, ENGAGE, RECORD = 8, 9, 10

_ARDUCOPTER_MODES = {"acro": 1, "level": 2, "offboard": 4, "hold": 5, "failsafe": 9, "brake": 17}
MODES = {
    "copter": _ARDUCOPTER_MODES,
    "helicopter": _ARDUCOPTER_MODES,
    "px4": {"level": 2 << 16, "hold": 3 << 16, "failsafe": 4 << 16 | 6 << 24, "acro": 5 << 16, "offboard": 6 << 16},
}

_ARDUCOPTER = {
    "GUID_OPTIONS": 0,
    "GUID_TIMEOUT": 3.0,
    "ATC_ANGLE_BOOST": 1,
    "ATC_RATE_FF_ENAB": 1,
    "FLTMODE_GCSBLOCK": 0,
    "FS_OPTIONS": 16,
    "FS_THR_ENABLE": 1,
    "FS_GCS_ENABLE": 0,
    "FS_DR_ENABLE": 2,
    "RTL_ALT": 1500,
    "RTL_CLIMB_MIN": 0,
    "BATT_MONITOR": 4,
    "BATT_LOW_VOLT": 10.5,
    "BATT_FS_LOW_ACT": 0,
    "BATT_FS_CRT_ACT": 0,
    "FENCE_ENABLE": 0,
    "FENCE_ACTION": 1,
    "VISO_TYPE": 0,
    "EK3_SRC1_POSXY": 3,
    "EK3_SRC1_POSZ": 1,
    "EK3_SRC1_YAW": 1,
    "EK3_SRC1_VELXY": 3,
    "EK3_SRC1_VELZ": 3,
    "FENCE_AUTOENABLE": 0,
    "PSC_JERK_XY": 5.0,
    "PSC_JERK_Z": 5.0,
    "PSC_VELXY_P": 2.0,
    "PSC_ANGLE_MAX": 0.0,
    "ANGLE_MAX": 3000,
    "ATC_ACCEL_R_MAX": 110_000.0,
    "ATC_ACCEL_P_MAX": 110_000.0,
    "ATC_ACCEL_Y_MAX": 27_000.0,
    "FLTMODE_CH": 5,
    "RCMAP_ROLL": 1,
    "RCMAP_PITCH": 2,
    "RCMAP_THROTTLE": 3,
    "RCMAP_YAW": 4,
    **{f"ATC_RATE_{axis}_MAX": 0.0 for axis in "RPY"},
    **{f"RC{channel}_OPTION": 0 for channel in range(1, 17)},
}
PX4_RADIO = {"RC_MAP_ROLL": 1, "RC_MAP_PITCH": 2, "RC_MAP_THROTTLE": 3, "RC_MAP_YAW": 4, "RC_MAP_FLTMODE": 5}
DEFAULTS = {
    "copter": _ARDUCOPTER,
    "helicopter": _ARDUCOPTER
    | {"PSC_VELXY_P": 1.0, "H_COL_ANG_MIN": -12.0, "H_COL_ANG_MAX": 12.0, "H_COL_LAND_MIN": -2.0},
    "px4": {
        "COM_OF_LOSS_T": 1.0,
        "COM_OBL_RC_ACT": 0,
        "COM_RC_OVERRIDE": 1,
        "COM_RCL_EXCEPT": 0,
        "COM_RC_IN_MODE": 3,
        "NAV_RCL_ACT": 2,
        "NAV_DLL_ACT": 0,
        "COM_LOW_BAT_ACT": 0,
        "GF_ACTION": 2,
        "COM_FLTT_LOW_ACT": 3,
        "RTL_RETURN_ALT": 30.0,
        "CBRK_FLIGHTTERM": 121212,
        "FD_FAIL_R": 60,
        "FD_FAIL_P": 60,
        "RC_MAP_KILL_SW": 0,
        "EKF2_EV_CTRL": 0,
        "EKF2_HGT_REF": 1,
        "EKF2_NOAID_TOUT": 5_000_000,
        "MPC_POS_MODE": 4,
        "MPC_ACC_HOR": 3.0,
        "MPC_XY_VEL_P_ACC": 1.8,
        "MPC_VEL_MANUAL": 10.0,
        "MPC_JERK_MAX": 8.0,
        "MPC_TILTMAX_AIR": 45.0,
        "MPC_ACC_UP_MAX": 4.0,
        "MPC_ACC_DOWN_MAX": 3.0,
        **PX4_RADIO,
    },
}

_SAFE_ARDUCOPTER = {"GUID_OPTIONS": 8, "GUID_TIMEOUT": 0.2, "ATC_ANGLE_BOOST": 0, "FS_THR_ENABLE": 3, "FS_DR_ENABLE": 1}
SAFE = {
    "copter": _SAFE_ARDUCOPTER | {f"RC{KILL}_OPTION": 31},
    "helicopter": _SAFE_ARDUCOPTER | {f"RC{KILL}_OPTION": 32},
    "px4": {
        "COM_OF_LOSS_T": 0.2,
        "COM_RC_IN_MODE": 0,
        "COM_FLTT_LOW_ACT": 1,
        "COM_RC_OVERRIDE": 3,
        "NAV_RCL_ACT": 3,
        "COM_LOW_BAT_ACT": 2,
        "RC_MAP_KILL_SW": KILL,
    },
}
# What the manual advises for a small room, and for aerobatics.
HARD_BRAKING = {
    "copter": {"PSC_JERK_XY": 20.0, "PSC_JERK_Z": 20.0},
    "px4": {"MPC_JERK_MAX": 20.0, "MPC_ACC_HOR": 5.0, "MPC_VEL_MANUAL": 3.0},
}
UNSHAPED = {f"ATC_ACCEL_{axis}_MAX": 0.0 for axis in "RPY"}
MOCAP = {
    "copter": {
        "VISO_TYPE": 1,
        "EK3_SRC1_POSXY": 6,
        "EK3_SRC1_POSZ": 6,
        "EK3_SRC1_YAW": 6,
        "EK3_SRC1_VELXY": 0,
        "EK3_SRC1_VELZ": 0,
    },
    "px4": {"EKF2_EV_CTRL": 11, "EKF2_HGT_REF": 3, "EKF2_NOAID_TOUT": 1_000_000},
}
# How each release differs from the defaults above. None is a parameter that it lacks.
_RENAMED = {
    "RTL_ALT": ("RTL_ALT_M", 15.0),
    "RTL_CLIMB_MIN": ("RTL_CLIMB_MIN_M", 0.0),
    "PSC_JERK_XY": ("PSC_NE_JERK", 5.0),
    "PSC_JERK_Z": ("PSC_D_JERK", 5.0),
    "PSC_VELXY_P": ("PSC_NE_VEL_P", 2.0),
    "ANGLE_MAX": ("ATC_ANGLE_MAX", 30.0),
    "ATC_ACCEL_R_MAX": ("ATC_ACC_R_MAX", 1100.0),
    "ATC_ACCEL_P_MAX": ("ATC_ACC_P_MAX", 1100.0),
    "ATC_ACCEL_Y_MAX": ("ATC_ACC_Y_MAX", 270.0),
}
_IN_METRES = dict.fromkeys(_RENAMED) | dict(_RENAMED.values())
RELEASES = {
    (4, 4): {"FLTMODE_GCSBLOCK": None, "FENCE_AUTOENABLE": None},
    (4, 5): {"FENCE_AUTOENABLE": None},
    (4, 6): {},
    (4, 7): _IN_METRES,
    (4, 8): _IN_METRES,
    (1, 14): {"COM_FLTT_LOW_ACT": None, "EKF2_EV_CTRL": 15},
    (1, 15): {"EKF2_EV_CTRL": 15},
    (1, 16): {"EKF2_EV_CTRL": None},
    (1, 17): {},
    (1, 18): {"COM_FLTT_LOW_ACT": None, "COM_RC_OVERRIDE": None, "MAN_OVERRIDE_SPD": 1.0},
}
