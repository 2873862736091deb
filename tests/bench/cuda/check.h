#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <vector>

inline void check(cudaError_t status, const char *what) {
    if (status != cudaSuccess)
        throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

template <typename T> class DeviceArray {
  public:
    explicit DeviceArray(size_t count) : count_(count) {
        check(cudaMalloc(&data_, count * sizeof(T)), "cudaMalloc");
    }
    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) {
        check(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice),
              "upload");
    }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() {
        cudaFree(data_);
    }

    T *data() const {
        return data_;
    }
    std::vector<T> download() const {
        std::vector<T> values(count_);

        check(cudaMemcpy(values.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost),
              "download");
        return values;
    }

  private:
    T *data_ = nullptr;
    size_t count_;
};
