// NVRTC has these with no include only in relocatable code.
#pragma once
#include <cuda_runtime.h>

inline void cudaGridDependencySynchronize() { asm volatile("griddepcontrol.wait;"); }
inline void cudaTriggerProgrammaticLaunchCompletion() { asm volatile("griddepcontrol.launch_dependents;"); }
