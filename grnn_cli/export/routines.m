% matlab.py copies the routines that a model needs. They are separated by empty lines, so none may contain one.

function p = step_softmax(x)
    p = exp(x - max(x));
    p = p / sum(p);
end

function y = step_where(condition, if_true, if_false)
    zero = zeros(size(condition + if_true + if_false));
    mask = condition + zero ~= 0;
    if_true = if_true + zero;
    y = if_false + zero;
    y(mask) = if_true(mask);
end

function index = step_find(hashes, x)
    % The index of x among the training rows, which are identified by a hash of their bits; or -1.
    % MATLAB's integers do not wrap around, so a hash is four digits to base 65536, lowest first.
    x(x == 0) = 0;
    get_digits = @(bits) double(bitand(bitshift(bits([1 1 1 1]), [0 -16 -32 -48]), uint64(65535)));
    hash = zeros(1, 4);
    for j = 1:numel(x)
        hash = bitxor(hash, get_digits(typecast(x(j), 'uint64')));
        hash = step_times(hash, [31765 32586 31161 40503]);
        hash = bitxor(hash, floor([hash(2:4) 0] / 8192) + mod([hash(3:4) 0 0], 8192) * 8);
        hash = step_times(hash, [58809 7396 18285 48984]);
        hash = bitxor(hash, [hash(3:4) 0 0]);
    end
    index = max([0; find(all(hashes == hash, 2))]) - 1;
end
function c = step_times(a, b)
    c = conv(a, b);
    for k = 1:3
        c(k + 1) = c(k + 1) + floor(c(k) / 65536);
    end
    c = mod(c(1:4), 65536);
end
