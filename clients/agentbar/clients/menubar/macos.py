"""What Qt cannot do on macOS for a program that is not an application bundle."""

import ctypes

ACCESSORY_POLICY = 1  # NSApplicationActivationPolicyAccessory


def hide_dock_icon() -> None:
    """Call it once the QApplication exists."""
    objc = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    pointer = ctypes.c_void_p
    objc.objc_getClass.restype = objc.sel_registerName.restype = pointer
    # On arm64, objc_msgSend must be called with each method's exact signature.
    get = ctypes.CFUNCTYPE(pointer, pointer, pointer)(("objc_msgSend", objc))
    put = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, pointer, ctypes.c_long)(("objc_msgSend", objc))
    application = get(objc.objc_getClass(b"NSApplication"), objc.sel_registerName(b"sharedApplication"))
    put(application, objc.sel_registerName(b"setActivationPolicy:"), ACCESSORY_POLICY)
