function [models, rdm] = evaluate_model(people, features, stimulus)
% Tests a model's features against people's RDMs, through the command line.
%
%   PEOPLE is a file of RDMs, FEATURES has a row for each stimulus, and STIMULUS is a cell array of
%   their ids. MODELS is a struct of columns, for struct2table. RDM has the fields rdms and stimulus.

folder = tempname;
mkdir(folder);
in = @(name) fullfile(folder, name);
save(in('features.mat'), 'features', 'stimulus', '-v7');

likeness('rdm', in('features.mat'), '--distance', 'correlation', '--out', in('model.mat'));
likeness('evaluate', '--data', people, '--model', in('model.mat'), '--out', in('models.mat'));

rdm = load(in('model.mat'));
result = load(in('models.mat'));
models = result.data;
delete(in('*.mat'));
rmdir(folder);
end

function likeness(varargin)
words = strrep(varargin, '''', '''\''''');
% MATLAB puts its own libraries on LD_LIBRARY_PATH, where other programs must not find them.
if system(['env -u LD_LIBRARY_PATH likeness' sprintf(' ''%s''', words{:})]) ~= 0
    error('likeness failed');
end
end
