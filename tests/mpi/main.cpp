#include <gtest/gtest.h>
#include <mpi.h>

int main(int count, char** words) {
  int provided = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  ::testing::InitGoogleTest(&count, words);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
