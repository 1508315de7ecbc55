#include "cahn_hilliard/scales.hpp"

#include <algorithm>
#include <numbers>

namespace gridwright::cahn_hilliard::detail {

double scales::finest_spacing() const {
  double finest = spacing(given_, 0);
  for (int axis = 1; axis < given_.cells.rank(); ++axis) {
    finest = std::min(finest, spacing(given_, axis));
  }
  return finest;
}

double scales::coarsest_spacing() const {
  double coarsest = spacing(given_, 0);
  for (int axis = 1; axis < given_.cells.rank(); ++axis) {
    coarsest = std::max(coarsest, spacing(given_, axis));
  }
  return coarsest;
}

double scales::volume() const {
  double product = 1;
  for (int axis = 0; axis < given_.cells.rank(); ++axis) product *= given_.length[axis];
  return product;
}

double scales::relative_size() const {
  return volume() / std::pow(interface_length(given_), given_.cells.rank()) / 4000;
}

double scales::energy_of_ripples(double size) const {
  return stiffness(given_) / 2 * size * size * volume();
}

double scales::value_rounding(const measures& found) const {
  // A step stores c, and works on c less the middle of the wells.
  const double size = std::max(std::abs(found.mean), std::abs(found.mean - middle(given_)));
  return epsilon_ * (size + found.spread + epsilon_ * gap(given_));
}

double scales::resting_energy(const measures& found) const {
  // Long steps barely damp the finest diagonal waves, which gather up to 2000 roundings.
  return energy_of_ripples(2000 * value_rounding(found));
}

double scales::energy_rounding(double energy, const measures& found) const {
  // Near a minimum, the root of F is a norm of the distance from it. So a change whose own energy
  // is e adds up to 2 sqrt(F e) + e.
  const double steepest = stabiliser(given_, found.mean) +
                          4 * given_.cells.rank() * given_.kappa / std::pow(finest_spacing(), 2);
  const double of_change = steepest / 2 * std::pow(2 * value_rounding(found), 2) * volume();
  return 32 * epsilon_ * energy + 2 * std::sqrt(energy) * std::sqrt(of_change) + of_change +
         resting_energy(found);
}

std::optional<ripple_growth> scales::growth(const measures& found) const {
  const double folds = std::log(gap(given_) / std::max(found.spread, value_rounding(found)));
  if (!(folds > 2)) return {};

  // A wave grows at M k^2 (-f'' - kappa k^2). The box and the cells bound k^2.
  double least = INFINITY;
  double most = 0;
  for (int axis = 0; axis < given_.cells.rank(); ++axis) {
    const double finest = 2 / spacing(given_, axis);
    const double angle =
        std::numbers::pi / static_cast<double>(given_.cells[axis]) / (given_.periodic ? 1 : 2);
    least = std::min(least, std::pow(finest * std::sin(angle), 2));
    most += finest * finest;
  }
  const double drive = -curvature(given_, found.mean);
  const double k2 = std::clamp(drive / (2 * given_.kappa), least, most);
  const double net_drive = drive - given_.kappa * k2;
  if (!(net_drive > 0)) return {};
  // BDF2's own error, and that of extrapolating both f' and the stabiliser.
  return ripple_growth{given_.mobility * k2 * net_drive, folds,
                       1.0 / 3 + (stiffness(given_) + drive) / net_drive};
}

}  // namespace gridwright::cahn_hilliard::detail
