"""Plays a desktop's notification service: prints each notification, and clicks those that can be clicked."""

import json

from jeepney import DBusAddress, HeaderFields, message_bus, new_method_return, new_signal
from jeepney.io.blocking import open_dbus_connection

NAME = "org.freedesktop.Notifications"

bus = open_dbus_connection()
bus.send_and_get_reply(message_bus.RequestName(NAME))
print("ready", flush=True)
while call := bus.receive():
    match call.header.fields.get(HeaderFields.member):
        case "GetCapabilities":
            bus.send(new_method_return(call, "as", (["actions", "body-markup"],)))
        case "Notify":
            print(json.dumps(call.body[3:5]), flush=True)
            bus.send(new_method_return(call, "u", (7,)))
            source = DBusAddress("/org/freedesktop/Notifications", interface=NAME)
            bus.send(new_signal(source, "NotificationClosed", "uu", (6, 1)))
            if call.body[5]:
                bus.send(new_signal(source, "ActionInvoked", "us", (7, "default")))
