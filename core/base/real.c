#include "core/base/real.h"

#define LOG_2 0.6931471805599453
#define TERMS 16

/* From 1 to 2, the series of 2 artanh((x - 1) / (x + 1)) converges quickly. */
double real_log(double number)
{
    int doublings = 0;
    for (; number >= 2; doublings++)
        number /= 2;
    for (; number < 1; doublings--)
        number *= 2;
    double ratio = (number - 1) / (number + 1);
    double sum = 0;
    for (int term = TERMS; term >= 0; term--)
        sum = sum * ratio * ratio + 1.0 / (2 * term + 1);
    return doublings * LOG_2 + 2 * ratio * sum;
}

double real_exp(double power)
{
    int doublings = (int)(power / LOG_2);
    double rest = power - doublings * LOG_2;
    double result = 1;
    for (int term = TERMS; term > 0; term--)
        result = 1 + result * rest / term;
    for (; doublings > 0; doublings--)
        result *= 2;
    for (; doublings < 0; doublings++)
        result /= 2;
    return result;
}

/* The coefficients are those of formula 26.2.23 in Abramowitz and Stegun's handbook. */
double real_normal(uint64_t bits)
{
    double tail = (double)((bits >> 12) + 1) * 0x1p-53; /* above 0, and up to a half */
    double t = real_exp(real_log(-2 * real_log(tail)) / 2);
    double distance = t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                              (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    return bits & 1 ? distance : -distance;
}
