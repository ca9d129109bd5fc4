// From a frame's native planes to a model's RGB input: crop, resize, colour and the view's mask.
// edgegastro/video/shrink.py defines the result, and frame_input.py packs these structs.

// One of Y, U, V or R, G, B, cropped already. Steps are in bytes.
struct Channel {
  const unsigned char* samples;
  long long row_step, column_step;
  long long twin;  // from a sample to the element's other luma in packed 4:2:2; else 0
  int rows, columns;
  int taps;  // bilinear samples along each side of an output pixel; 0 takes the nearest

  __device__ float at(int row, int column) const {
    const unsigned char* sample = samples + row * row_step + column * column_step;
    return twin ? 0.5f * (sample[0] + sample[twin]) : sample[0];
  }

  // Like OpenCV, with pixel centres at halves and the edge repeated.
  __device__ float bilinear(float y, float x) const {
    y = fminf(fmaxf(y - 0.5f, 0.0f), rows - 1);
    x = fminf(fmaxf(x - 0.5f, 0.0f), columns - 1);
    const int top = y, left = x;
    const int bottom = top + (top < rows - 1), right = left + (left < columns - 1);
    const float upper = at(top, left) + (x - left) * (at(top, right) - at(top, left));
    const float lower = at(bottom, left) + (x - left) * (at(bottom, right) - at(bottom, left));
    return upper + (y - top) * (lower - upper);
  }

  __device__ float resized(int y, int x, int height, int width) const {
    if (taps == 0) return at(y * rows / height, x * columns / width);
    float sum = 0.0f;
    for (int down = 0; down < taps; ++down) {
      for (int across = 0; across < taps; ++across) {
        sum += bilinear((y + (down + 0.5f) / taps) * rows / height,
                        (x + (across + 0.5f) / taps) * columns / width);
      }
    }
    return sum / (taps * taps);
  }
};

// It lives in device memory, so that one CUDA graph serves any frame.
struct Job {
  Channel channels[3];
  float to_rgb[3][4];
  const unsigned char* mask;  // a byte an output pixel, 0 for black; or null
};

// Launch a thread for each output pixel.
extern "C" __global__ void frame_input(const Job* __restrict__ job, unsigned char* __restrict__ rgb,
                                       int width, int height) {
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= width * height) return;
  const bool is_seen = !job->mask || job->mask[pixel];
  float stored[3];
  for (int index = 0; index < 3; ++index) {
    const Channel channel = job->channels[index];
    stored[index] = is_seen ? channel.resized(pixel / width, pixel % width, height, width) : 0.0f;
  }
  for (int index = 0; index < 3; ++index) {
    const float* row = job->to_rgb[index];
    const float value = row[0] * stored[0] + row[1] * stored[1] + row[2] * stored[2] + row[3];
    rgb[3 * pixel + index] = is_seen ? fminf(fmaxf(value + 0.5f, 0.0f), 255.0f) : 0.0f;
  }
}
