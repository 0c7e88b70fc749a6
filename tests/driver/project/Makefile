# A project written for nvcc, which knows nothing of cudamem. CMakeLists.txt builds the same files.
NVCC ?= nvcc
CUDA_PATH ?= /usr/local/cuda
ARCH ?= 90
NVCCFLAGS = -O2 -lineinfo --use_fast_math -Xcompiler -Wall,-fPIC -DFACTOR=3 \
	-gencode arch=compute_$(ARCH),code=[sm_$(ARCH),compute_$(ARCH)]

scale: main.o scale.o store.o device_link.o
	$(CXX) $^ -L$(CUDA_PATH)/lib64 -lcudart_static -ldl -lrt -pthread -o $@

device_link.o: scale.o store.o
	$(NVCC) $(NVCCFLAGS) -dlink $^ -o $@

%.o: %.cu
	$(NVCC) $(NVCCFLAGS) -MMD -MP -dc $< -o $@

-include *.d
