// Kokkos views and subviews, passed as they are.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <gridwright/gridwright.hpp>

namespace gw = gridwright;

int main(int count, char** words) {
  const Kokkos::ScopeGuard guard(count, words);
  const Kokkos::View<double**, Kokkos::LayoutLeft> u("u", 40, 30), slope("slope", 40, 30);
  Kokkos::parallel_for(
      40 * 30, KOKKOS_LAMBDA(int i) { u(i / 30, i % 30) = i; });

  Kokkos::fence();
  gw::derivative({}, u, slope, {.axis = 0});
  const double most = gw::maximum({}, Kokkos::subview(u, Kokkos::ALL, std::pair(0, 10)));

  gw::executor().synchronize();
  const auto found = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), slope);
  std::printf("Kokkos: the slope is %g, and the part's maximum %g\n", found(20, 7), most);
  return found(20, 7) == 30 && most == 39 * 30 + 9 ? 0 : 1;
}
