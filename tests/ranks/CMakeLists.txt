# Programs that the Python tests start under mpirun.
include_directories(${PROJECT_SOURCE_DIR})

add_executable(ranks_compare compare.c)
target_link_libraries(ranks_compare PRIVATE kiln_shared)

# An application that owns MPI, built with each MPI that is here.
foreach(mpi ompi mpich)
  pkg_check_modules(MPI_${mpi} QUIET IMPORTED_TARGET ${mpi})
  if(MPI_${mpi}_FOUND)
    add_executable(ranks_owner_${mpi} owner.c)
    target_link_libraries(ranks_owner_${mpi} PRIVATE kiln_shared PkgConfig::MPI_${mpi}
                                                     Threads::Threads)
  endif()
endforeach()
