"""What the manual says that triggers send to one person. It shares no code with the product."""

from math import inf


class Model:
    def __init__(self, rules):
        """`rules` has each type's `trigger`. A message is its type and its event's time."""
        self._rules, self._events = rules, set()
        self.waiting, self.sent = [], []

    def report(self, batch):
        """Takes one request's events, each as its name and time."""
        new = sorted(set(batch) - self._events, key=lambda event: event[1])
        self._events.update(new)
        for type, rule in self._rules.items():
            if any(name in rule["unless"] for name, _ in new):
                self._drop(type)
            times = [at for name, at in new if name == rule["event"]]
            if rule["afterSeconds"]:
                times = [at for at in times if at == self._last([rule["event"]])]
                if times:
                    self._drop(type)
            for at in times[-1:] if rule["once"] else times:
                is_spent = rule["once"] and type in dict(self.waiting + self.sent)
                if not is_spent and at > self._last(rule["unless"]):
                    self.waiting.append((type, at))

    def send(self):
        self.sent += self.waiting
        self.waiting = []

    def _drop(self, type):
        self.waiting = [message for message in self.waiting if message[0] != type]

    def _last(self, names):
        return max((at for name, at in self._events if name in names), default=-inf)
