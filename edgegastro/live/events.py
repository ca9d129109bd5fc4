"""Telling listeners what has changed."""

from collections.abc import Callable

from edgegastro.closing import Closing
from edgegastro.lesions import Lesion
from edgegastro.live.relay import Callback, Relay
from edgegastro.live.results import Event, State, Summary

Listener = Callable[[Event], object]
BACKLOG = 1000


class Announcer(Closing):
    def __init__(self, summary: Summary) -> None:
        self._state: State | None = None
        self.listeners: list[Listener] = []
        self._summary = summary
        self._marked: dict[int | None, Lesion] = {}
        self._relays: dict[int, Relay] = {}

    def update(self, time: float, state: State, lesions: list[Lesion], *, live: bool) -> None:
        before, marked = self._marked, {lesion.id: lesion for lesion in lesions}
        events = [
            Event("lesion_left", time, state, before[id]) for id in before if id not in marked
        ]
        events += [Event("state", time, state)] if state is not self._state else []
        events += [
            Event("lesion_appeared", time, state, marked[id]) for id in marked if id not in before
        ]
        self._state, self._marked = state, marked
        for event in events:
            for index, listener in enumerate(self.listeners):
                if live and not isinstance(listener, Relay) and index not in self._relays:
                    self._relays[index] = Callback(listener, self._summary, BACKLOG)
                self._relays.get(index, listener)(event)

    def close(self) -> None:
        for relay in self._relays.values():
            relay.close()
