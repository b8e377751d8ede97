"""Solves a Poisson problem with FEniCSx, and prints the solution's norm."""

import numpy
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

world = MPI.COMM_WORLD
square = mesh.create_unit_square(world, 16, 16)
space = fem.FunctionSpace(square, ("Lagrange", 1))
walls = fem.locate_dofs_geometrical(space, lambda x: numpy.isclose(x[0] * (1 - x[0]), 0))
trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)
solution = fem.petsc.LinearProblem(
    ufl.dot(ufl.grad(trial), ufl.grad(test)) * ufl.dx,
    test * ufl.dx,
    bcs=[fem.dirichletbc(0.0, walls, space)],
    petsc_options={"ksp_type": "cg", "ksp_rtol": 1e-12},
).solve()
norm = world.allreduce(fem.assemble_scalar(fem.form(solution**2 * ufl.dx))) ** 0.5
if world.rank == 0:
    print(f"{world.size} ranks: {norm:.8f}")
