"""A phase-field model by the classical Runge-Kutta method, with complex-step derivatives.

It shares nothing with the library. Each formula is a function of the fields, x, y, z and t by name.
"""

import numpy as np


class Explicit:
    def __init__(self, energy, fields, *, length, periodic, origin=0.0, mask=None, walls=None):
        self.energy, self.fields, self.periodic = energy, fields, periodic
        self.u = {name: np.array(each.start, float) for name, each in fields.items()}
        shape = next(iter(self.u.values())).shape
        self.mask = np.ones(shape, bool) if mask is None else mask
        self.length, self.origin = np.array(length), np.broadcast_to(origin, len(shape))
        self.h, self.index, self.time = self.length / shape, np.indices(shape), 0.0
        self.axes = "xyz"[len(shape) - 1 :: -1]
        self.place = {
            name: self.origin[a] + (self.index[a] + 0.5) * self.h[a]
            for a, name in enumerate(self.axes)
        }
        self.walls = walls or {}
        # Whether the face after each cell lets anything through.
        self.open = [
            self.mask & np.roll(self.mask, -1, a) & (periodic[a] | (self.index[a] < count - 1))
            for a, count in enumerate(shape)
        ]

    def value(self, term, u, t, **moved):
        return term(**u, **self.place | moved, t=t) if callable(term) else term

    def local(self, u, t):
        total = self.value(self.energy, u, t) + np.zeros(self.mask.shape)
        for side, wall in self.walls.items():
            a, is_high = self.axes.index(side[0]), side.endswith("high")
            moved = {side[0]: self.origin[a] + is_high * self.length[a]}
            own = self.value(wall.energy, u, t, **moved)
            for name, held in wall.values.items():
                gap = u[name] - self.value(held, u, t, **moved)
                own = own + self.fields[name].kappa * gap**2 / self.h[a]
            touches = self.index[a] == is_high * (self.mask.shape[a] - 1)
            total = total + touches * own / self.h[a]
        return total

    def slopes(self, v):
        return [own * (np.roll(v, -1, a) - v) / self.h[a] for a, own in enumerate(self.open)]

    def divergence(self, fluxes):
        return sum((each - np.roll(each, 1, a)) / self.h[a] for a, each in enumerate(fluxes))

    def rates(self, u, t):
        found = {}
        for name, field in self.fields.items():
            mu = self.local(u | {name: u[name] + 1e-30j}, t).imag * 1e30
            mu = mu - field.kappa * self.divergence(self.slopes(u[name]))
            m = self.value(field.mobility, u, t) + np.zeros(mu.shape)
            fluxes = [(m + np.roll(m, -1, a)) / 2 * s for a, s in enumerate(self.slopes(mu))]
            flow = self.divergence(fluxes) if field.conserved else -m * mu
            found[name] = self.mask * (flow + self.value(field.source, u, t))
        return found

    def advance(self, step, count):
        def moved(rates, share):
            return {name: self.u[name] + share * step * rates[name] for name in self.u}

        for _ in range(count):
            slopes = [self.rates(self.u, self.time)]
            for share in 0.5, 0.5, 1:
                slopes.append(self.rates(moved(slopes[-1], share), self.time + share * step))
            for weight, each in zip((1, 2, 2, 1), slopes, strict=True):
                self.u = moved(each, weight / 6)
            self.time += step

    def free_energy(self):
        total = self.local(self.u, self.time)[self.mask].sum()
        for name, field in self.fields.items():
            total += field.kappa / 2 * sum((s**2).sum() for s in self.slopes(self.u[name]))
        return total * self.h.prod()
