"""The one line that a command or a node ends with when it cannot go on."""

# Where the name to install is not the name to import.
PACKAGES = {
    "sklearn": "scikit-learn",
    "sdl2": "pysdl2 pysdl2-dll",
    "pybullet_data": "pybullet",
    "ruamel": "ruamel.yaml",
}


def describe_error(error: Exception) -> str:
    """The cause in one line. For a missing module it says what to install."""
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return str(error)
    module = error.name.partition(".")[0]
    return f"this needs {module}, which is not installed. Run: pip install {PACKAGES.get(module, module)}"
