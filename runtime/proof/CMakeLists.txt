# The runtime evaluates proofs at launch, and the plugin uses the same solver at compile time.
add_library(cudamem_proof STATIC
  arithmetic.cpp bitwise.cpp conditions.cpp evaluator.cpp facts.cpp form.cpp loops.cpp maximizer.cpp
  program.cpp proof.cpp solver.cpp)
