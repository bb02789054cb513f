"""A TPU VM as its files show it, in a folder."""

V4, V5E = "0x005e", "0x0063"


class Machine:
    def __init__(self, root):
        self._root = root

    def _write(self, path, text):
        path = self._root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def plug_in(self, device):
        self._write("sys/bus/pci/devices/0/vendor", "0x1ae0\n")
        self._write("sys/bus/pci/devices/0/device", f"{device}\n")

    def run(self, pid, command, open_file):
        descriptors = self._write(f"proc/{pid}/cmdline", command).with_name("fd")
        descriptors.mkdir()
        (descriptors / "3").symlink_to(open_file)

    def install(self, name, version, requires="nothing"):
        """Only a distribution's record, and for libtpu an empty file, whose path is returned."""
        record = f"Name: {name}\nVersion: {version}\nRequires-Dist: {requires}\n"
        self._write(f"{name.replace('-', '_')}-{version}.dist-info/METADATA", record)
        return self._write("libtpu/libtpu.so", "") if name == "libtpu" else None
