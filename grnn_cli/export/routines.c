// c.py copies the routines that a model needs. They are separated by empty lines, so none may contain one.

static void grnn_step_take(double *out, const double *vector, const double *indices, int size)
{
    for (int i = 0; i < size; i++)
        out[i] = vector[(int)indices[i]];
}

static void grnn_step_reduce_sum(double *out, const double *x, int size)
{
    *out = 0.0;
    for (int i = 0; i < size; i++)
        *out += x[i];
}

static void grnn_step_reduce_min(double *out, const double *x, int size)
{
    *out = x[0];
    for (int i = 1; i < size; i++)
        *out = fmin(*out, x[i]);
}

static void grnn_step_reduce_max(double *out, const double *x, int size)
{
    *out = x[0];
    for (int i = 1; i < size; i++)
        *out = fmax(*out, x[i]);
}

static void grnn_step_softmax(double *out, const double *x, int size)
{
    double maximum = x[0], sum = 0.0;
    for (int i = 1; i < size; i++)
        maximum = fmax(maximum, x[i]);
    for (int i = 0; i < size; i++)
        sum += out[i] = exp(x[i] - maximum);
    for (int i = 0; i < size; i++)
        out[i] /= sum;
}

// A matrix, stored row by row, times x.
static void grnn_step_matmul(double *out, const double *matrix, const double *x, int rows, int size)
{
    for (int i = 0; i < rows; i++, matrix += size) {
        out[i] = 0.0;
        for (int j = 0; j < size; j++)
            out[i] += matrix[j] * x[j];
    }
}

// The squared distance from x to each row of a matrix.
static void grnn_step_distances(double *out, const double *matrix, const double *x, int rows, int size)
{
    for (int i = 0; i < rows; i++, matrix += size) {
        out[i] = 0.0;
        for (int j = 0; j < size; j++)
            out[i] += (matrix[j] - x[j]) * (matrix[j] - x[j]);
    }
}

// Solves (T' diag(weights) T + diag(ridges)) out = x. The matrix is built in the space after out.
static void grnn_step_solve(double *out, const double *terms, const double *weights,
                            const double *ridges, const double *x, int rows, int size)
{
    double *a = out + size;
    for (int i = 0; i < size; i++) {
        out[i] = x[i];
        for (int j = 0; j < size; j++)
            a[i * size + j] = 0.0;
    }
    for (int row = 0; row < rows; row++, terms += size)
        for (int i = 0; i < size; i++)
            for (int j = 0; j < size; j++)
                a[i * size + j] += weights[row] * terms[i] * terms[j];
    for (int i = 0; i < size; i++)
        a[i * size + i] += ridges[i];
    for (int k = 0; k < size; k++) // a positive definite matrix needs no pivoting
        for (int i = 0; i < size; i++) {
            double factor = i == k ? 0.0 : a[i * size + k] / a[k * size + k];
            for (int j = k; j < size; j++)
                a[i * size + j] -= factor * a[k * size + j];
            out[i] -= factor * out[k];
        }
    for (int i = 0; i < size; i++)
        out[i] /= a[i * size + i];
}

// The index of x among the training rows, which are identified by a hash of their bits; or -1.
static void grnn_step_find(double *out, const uint64_t *hashes, const double *x, int rows, int size)
{
    uint64_t hash = 0, bits;
    for (int j = 0; j < size; j++) {
        double value = x[j] == 0.0 ? 0.0 : x[j];
        memcpy(&bits, &value, sizeof bits);
        hash = (hash ^ bits) * 0x9E3779B97F4A7C15u;
        hash = (hash ^ (hash >> 29)) * 0xBF58476D1CE4E5B9u;
        hash ^= hash >> 32;
    }
    *out = -1.0;
    for (int i = 0; i < rows; i++)
        if (hashes[i] == hash)
            *out = i;
}
