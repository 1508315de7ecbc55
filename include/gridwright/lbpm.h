/* A stand-in for one function of LBPM, in the library gridwright_lbpm. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Despite its name this is no gradient; gridwright::lattice_gradient is. For each idx in
 * [start, finish), with n = Map[idx], it sets
 *
 *   Gradient[n] = 4.5 sum w (5 Phi(n + e) - Phi(n + 2e) - 3 Phi(n) - Phi(n - e))
 *
 * over the 18 directions of D3Q19. Phi and Gradient hold Nx * Ny * Nz values, x fastest, with a halo
 * of 2 counted in. Np is not used. It runs where its pointers live, on a GPU's default stream.
 * On bad input it prints one line to stderr and writes nothing. It never throws. */
void ScaLBL_D3Q19_MixedGradient(int* Map, double* Phi, double* Gradient, int start, int finish,
                                int Np, int Nx, int Ny, int Nz);

#ifdef __cplusplus
}
#endif
